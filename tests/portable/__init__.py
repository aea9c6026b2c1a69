"""Tests of builds other than the ordinary one. Each has a script that makes it and runs them."""
