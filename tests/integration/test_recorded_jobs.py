"""The verdicts on the jobs that tests/gpu/record_jobs.py has recorded on a GPU."""

import pytest

from tests.jobs import expected

each_job = pytest.mark.parametrize("job", expected.all_jobs(), ids=lambda job: job.name)


@each_job
def test_the_planted_problem_comes_first_with_its_line(job):
    expected.check_finding(job, expected.RECORDINGS / job.name)


@each_job
def test_the_planted_cause_has_its_time_and_little_is_unexplained(job):
    expected.check_ledger(job, expected.RECORDINGS / job.name)


@each_job
def test_the_steps_are_exact(job):
    expected.check_steps(expected.RECORDINGS / job.name)


@each_job
def test_the_summary_fits_two_screens_and_opens_with_the_verdict(job, program):
    recording = expected.RECORDINGS / job.name
    lines = program("summary", "--replay", recording).stdout.decode().splitlines()
    assert len(lines) <= 48
    summary = expected.summary_of(recording)
    verdicts = [each["verdict"] for each in summary["runs"] + summary["processes"]]
    assert lines[0] == "Verdict"
    assert " ".join(" ".join(lines[1:]).split()).startswith(tuple(filter(None, verdicts)))
