import pytest

from tests.integration.conftest import directory, gpus, own, run, start_trace
from tests.integration.test_nvtx import annotated, nvtx

from .imported import ENGINE

__all__ = ["annotated", "directory", "gpus", "nvtx", "own", "run", "start_trace"]


@pytest.fixture(scope="session", autouse=True)
def engine():
    if not ENGINE.exists():
        pytest.exit(f"{ENGINE} is missing: run scripts/setup ci", 1)
