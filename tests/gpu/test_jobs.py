"""The jobs in jobs/ get the verdict that they were written for. CI reads their recordings."""
import pytest

from tests.jobs import expected

from .record_jobs import record

pytestmark = pytest.mark.timing
JOBS = expected.all_jobs()
MISSED_AT_TIMES = {
    "cupy_three_simulations_at_once": "so short a job on a shared GPU has too few samples",
}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    record(JOBS, folder)
    return folder


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_the_verdict(recordings, job):
    expected.check_finding(job, recordings / job.name)
    expected.check_steps(recordings / job.name)


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.name)
def test_the_ledger(recordings, job, request):
    if job.name in MISSED_AT_TIMES:
        request.applymarker(pytest.mark.xfail(reason=MISSED_AT_TIMES[job.name]))
    expected.check_ledger(job, recordings / job.name)
