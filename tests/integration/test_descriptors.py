"""The shim never acts on a descriptor that is the job's."""

import fcntl

import pytest

from tests.support import PROGRAM, Process, flags, wait_for

from .device_scrapes import STATE, await_counting, await_sampler
from .machine import ENVIRONMENT, PROGRAMS, job_command
from .remote_job import RemoteJob

LAUNCHES = "cuda_kernel_launches_total"
NEITHER = ["unshare", "close_range"]
each_sandbox = pytest.mark.parametrize("refused", [[], ["unshare"], ["close_range"]], ids=str)

# Counts the descriptors that were closed, moved or written to behind its back.
CHURN = """
def churn(folder, rounds):
    harmed = 0
    for _ in range(rounds):
        os.closerange(3, 64)
        for file in [os.open(f"{folder}/{n}", os.O_RDWR | os.O_CREAT) for n in range(4)]:
            os.sched_yield()
            try:
                harmed += os.lseek(file, 0, os.SEEK_CUR) != 0 or os.fstat(file).st_size != 0
            except OSError:
                harmed += 1
    return harmed
"""

USE_UP_DESCRIPTORS = """
import contextlib, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
with contextlib.suppress(OSError):
    while True:
        os.dup(0)
"""


@pytest.fixture
def sandboxed_job(exporter, preloaded):
    def start(refused, **settings):
        command = [PROGRAMS / "refusing", *refused, "--", *job_command()]
        return RemoteJob(preloaded(command, **{"mode": "sampled", "interval": "10ms"} | settings))

    return start


def close_descriptors(job, exporter):
    job.ask("close_descriptors")
    exporter.wait_for_totals({STATE: 1}, source="sampler", reason="descriptors_closed")


@each_sandbox
def test_a_job_that_keeps_closing_and_opening_keeps_its_files(
    exporter, sandboxed_job, tmp_path, refused
):
    job = sandboxed_job(refused)
    job.use_gpu()
    await_counting(exporter, "gpm")
    close_descriptors(job, exporter)
    assert job.ask("evaluate", CHURN, f"churn({str(tmp_path)!r}, 50000)") == 0
    job.launch("step")
    assert job.finish(exporter).total(LAUNCHES) == 1
    assert job.process.stderr == ""


@each_sandbox
def test_all_file_work_goes_on_when_the_jobs_table_is_full(
    exporter, sandboxed_job, start_trace, program, directory, tmp_path, refused
):
    switch = tmp_path / "mode"
    job = sandboxed_job(refused, mode_file=switch)
    job.use_gpu()
    await_counting(exporter, "gpm")
    job.ask("evaluate", USE_UP_DESCRIPTORS)

    tracing = start_trace(job).begun()
    job.launch("step", times=3)
    assert job.seen_by(exporter).total(LAUNCHES) == 3
    tracing.stop()
    assert program("pause", "--directory", directory).wait() == 0
    (lease,) = directory.glob("*/GPU-*.lease")
    term = lease.readlink()
    wait_for(lambda: lease.readlink() != term, "the lease to be renewed")
    job.ask("evaluate", "os.environ['RANK'] = '5'")
    exporter.wait_for_totals({"cuda_process_up": 1}, rank=5)
    switch.write_text("off")
    exporter.wait_for_totals({STATE: 1}, source="hooks", state="off")


@each_sandbox
def test_the_jobs_locks_last_until_it_closes_them_and_no_longer(
    exporter, sandboxed_job, tmp_path, refused
):
    def is_free(lock):
        with open(tmp_path / lock.__name__, "w") as file:
            try:
                lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                return False
        return True

    job = sandboxed_job(refused)
    job.ask("evaluate", "import fcntl")
    for name in "flock", "lockf":
        job.ask("evaluate", f"{name} = open({str(tmp_path / name)!r}, 'w')")
        job.ask("evaluate", f"fcntl.{name}({name}, fcntl.LOCK_EX)")
    job.use_gpu()
    job.seen_by(exporter)
    assert not is_free(fcntl.flock) and not is_free(fcntl.lockf)
    job.ask("evaluate", "flock.close(); lockf.close()")
    assert is_free(fcntl.flock) and is_free(fcntl.lockf)


def test_nvml_closes_nothing_after_the_job_took_its_descriptors(exporter, job_in_mode, tmp_path):
    switch = tmp_path / "mode"
    job = job_in_mode("light", mode_file=switch)
    await_counting(exporter, "gpm")
    other = job_in_mode("light")
    job.ask("evaluate", "for number in range(3, 64): os.dup2(0, number)")
    switch.write_text("off")
    await_sampler(exporter, other.pid)
    job.ask("evaluate", "for number in range(3, 64): os.fstat(number)")


def test_no_warning_lands_in_a_file_that_took_the_place_of_stderr(exporter, job_in_mode, tmp_path):
    switch, data = tmp_path / "mode", tmp_path / "data"
    job = job_in_mode("light", mode_file=switch)
    await_counting(exporter, "gpm")  # While NVML starts, it could take the free number first.
    data.touch()
    job.ask("evaluate", "os.close(2)")
    assert job.ask("call_in", None, "creat", bytes(data), 0o600) == 2
    switch.write_text("no such mode")
    job.seen_by(exporter)
    assert job.process.finish() == 0
    assert data.read_text() == ""


def test_with_no_table_of_its_own_the_shim_stops_when_the_job_closes_descriptors(
    exporter, sandboxed_job, tmp_path
):
    job = sandboxed_job(NEITHER, hardware_source="none")
    job.use_gpu()
    job.launch("step")
    assert job.seen_by(exporter).total(LAUNCHES) == 1
    job.ask("close_descriptors")
    job.process.wait_for_stderr("metrics are not published.*allow close_range")
    assert job.ask("evaluate", CHURN, f"churn({str(tmp_path)!r}, 50000)") == 0
    assert job.process.finish() == 0


@pytest.mark.parametrize("refused", [NEITHER, ["unshare"]], ids=str)
def test_doctor_warns_of_a_sandbox_that_refuses_both(own, directory, refused):
    words = [PROGRAMS / "refusing", *refused, "--", PROGRAM, "doctor", *flags(directory=directory)]
    doctor = own(Process([*words, "--web.listen-address", "127.0.0.1:0"], ENVIRONMENT))
    assert doctor.finish() == 0
    assert (b"allow close_range" in doctor.stdout) == (refused == NEITHER)
