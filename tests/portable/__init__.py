"""Tests of builds other than the ordinary one. Each has a script that makes it and runs them."""

import pytest

pytest.register_assert_rewrite("tests.portable.known_job")
