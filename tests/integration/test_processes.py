"""Processes coming and going: children, exits, deaths, and the sums that outlive them."""

import os
import shlex
import shutil
import signal

import pytest

from tests.support import wait_for

from .machine import job_command
from .remote_job import RemoteJob


def work(job, launches):
    job.use_gpu()
    job.launch("step", times=launches)
    return job


def test_ld_preload_reaches_a_grandchild_and_idle_ancestors_publish_nothing(exporter, preloaded):
    inner = shlex.join(["sh", "-c", shlex.join(map(str, job_command())) + "; true"])
    job = work(RemoteJob(preloaded(["sh", "-c", inner + "; true"])), 3)
    assert job.pid != job.process.pid
    scrape = job.finish(exporter)
    assert scrape.by("cuda_process_up", "pid") == {str(job.pid): 0}
    assert scrape.total("cuda_kernel_launches_total") == 3


def test_a_process_that_never_uses_cuda_loads_only_the_front(preloaded, directory):
    process = preloaded(["cat", "/proc/self/maps"])
    assert process.finish() == 0
    ours = {word for word in process.stdout.decode().split() if "lib/cupti-exporter/" in word}
    assert [os.path.basename(path) for path in ours] == ["preload.so"]
    assert b"libstdc++" not in process.stdout
    assert not directory.exists()


def test_the_first_snapshot_does_not_wait_for_an_interval(exporter, start_job):
    job = start_job(interval="1h")
    job.cuInit(0)
    exporter.wait_for_totals({"cuda_process_up": 1}, pid=job.pid)
    work(job, 2)
    assert job.finish(exporter).total("cuda_kernel_launches_total") == 2


def test_a_killed_process_is_down_and_keeps_its_counters(exporter, job):
    job.launch("step", times=4)
    job.cuMemAlloc_v2(..., 4096)
    assert job.seen_by(exporter).total("cuda_process_up") == 1
    # Its worker lives on, and must not keep it looking alive.
    worker = job.ask("fork_worker", False)
    os.kill(job.pid, signal.SIGKILL)
    scrape = exporter.wait_for_totals({"cuda_process_up": 0})
    assert os.path.exists(f"/proc/{worker}")
    assert scrape.total("cuda_kernel_launches_total") == 4
    assert scrape.total("cuda_memory_allocated_bytes") == 0


@pytest.mark.parametrize("mode", ["light", "exact"])
def test_the_exit_of_a_forked_worker_is_not_its_parents(exporter, start_job, mode):
    job = work(start_job(mode=mode), 1)
    job.seen_by(exporter)
    assert job.ask("fork_worker", True) == 0
    job.launch("step")
    scrape = job.seen_by(exporter)
    assert scrape.one("cuda_process_up").value == 1
    assert scrape.total("cuda_kernel_launches_total") == 2


def test_a_worker_forked_before_cuda_starts_is_a_process_of_its_own(exporter, start_job):
    job = start_job()
    job.cuDriverGetVersion(...)
    parent, job.pid = job.pid, job.ask("continue_in_child")
    assert job.pid != parent
    scrape = work(job, 3).seen_by(exporter)
    assert scrape.by("cuda_kernel_launches_total", "pid") == {str(job.pid): 3}


def test_a_job_may_close_every_descriptor(exporter, job):
    job.seen_by(exporter)
    job.ask("close_descriptors")
    job.launch("step")
    scrape = job.seen_by(exporter)
    assert (scrape.total("cuda_process_up"), scrape.total("cuda_kernel_launches_total")) == (1, 1)


def test_a_deleted_folder_is_made_again(exporter, job, directory):
    job.seen_by(exporter)
    directory.rename(directory.with_name("moved"))
    shutil.rmtree(directory.with_name("moved"), ignore_errors=True)
    job.launch("step")
    scrape = job.seen_by(exporter)
    assert (scrape.total("cuda_process_up"), scrape.total("cuda_kernel_launches_total")) == (1, 1)


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_after_the_linger_only_the_workload_remains(serve, start_job, directory, ending):
    exporter = serve(linger="100ms")
    job = work(start_job(workload="short"), 5)
    job.seen_by(exporter)
    job.process.finish() if ending == "exit" else os.kill(job.pid, signal.SIGKILL)
    scrape = exporter.wait_for_totals({"cuda_process_up": None})
    assert not [sample for sample in scrape.samples if "pid" in sample.labels]
    assert scrape.total("cuda_workload_kernel_launches_total", workload="short") == 5
    # A killed sampler cannot resign. Its lease, which is the GPU's file, goes a minute later.
    kept = {".lease"} if ending == "kill" else set()
    wait_for(lambda: {path.suffix for path in directory.glob("*/*")} <= kept, "the files to go")


def test_workloads_add_up_their_processes_by_run(exporter, start_job):
    for workload, run_id, launches in ("a", "1", 1), ("a", "1", 2), ("a", "2", 4), ("b", "1", 8):
        scrape = work(start_job(workload=workload, run_id=run_id), launches).finish(exporter)
    sums = {
        (sample.labels["workload"], sample.labels["run_id"]): sample.value
        for sample in scrape.select("cuda_workload_kernel_launches_total")
    }
    assert sums == {("a", "1"): 3, ("a", "2"): 4, ("b", "1"): 8}


def test_what_a_new_exporter_finds_is_a_baseline_for_workloads(exporter, serve, job):
    job.launch("step", times=100)
    job.seen_by(exporter)
    restarted = serve()
    job.launch("step", times=7)
    scrape = job.seen_by(restarted)
    assert scrape.total("cuda_kernel_launches_total") == 107
    assert scrape.total("cuda_workload_kernel_launches_total") == 7


def test_pid_1_of_two_containers_are_two_processes(exporter, preloaded, unshare):
    command = [*unshare, "--pid", "--fork", *job_command()]
    jobs = [work(RemoteJob(preloaded(command)), launches) for launches in (1, 2)]
    scrape = exporter.wait_for_totals({"cuda_kernel_launches_total": 3}, pid=1)
    assert sorted(scrape.by("cuda_kernel_launches_total", "process_id").values()) == [1, 2]
    assert scrape.total("cuda_process_up") == 2
    jobs[0].process.finish()
    exporter.wait_for_totals({"cuda_process_up": 1})
