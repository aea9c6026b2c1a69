"""Sampled mode's gates and events must never hang, break or show in the job."""

import pytest
from pytest import approx

from .driver_types import INVALID_VALUE, OUT_OF_MEMORY
from .machine import kernel_blocks
from .remote_job import launch_call, nonzero

# In blocks: a kernel that outlasts the test.
ENDLESS = 2_000_000_000


@pytest.fixture
def job(job_in_mode):
    return job_in_mode("sampled", overhead_budget="100%")


@pytest.mark.parametrize("kind", ["function", "CUkernel"])
def test_a_kernel_that_waits_for_the_gpu_to_load_does_not_deadlock(exporter, job, kind):
    if kind == "function":
        kernel = job.kernel("lazy")
    else:
        library = job.cuLibraryLoadData(..., b"", 0, 0, 0, 0, 0, 0)
        kernel = job.cuLibraryGetKernel(..., library, b"lazy")
    job.launch(kernel, times=10, blocks=50)
    job.cuCtxSynchronize()
    assert job.standinValueWaits(...) == 10
    # The first launch's wait at the gate is not the kernel's time.
    assert kernel_blocks(job.finish(exporter)) == approx({"lazy": 500}, rel=0.05)


def test_a_few_launches_that_block_cost_only_their_samples(exporter, job):
    kernel = job.kernel("step")
    for block in 1, 0, 1, 0:
        job.standinBlockLaunches(block)
        job.launch(kernel, times=10, blocks=20)
    job.cuCtxSynchronize()
    assert job.standinValueWaits(...) == 40
    scrape = job.finish(exporter)
    assert scrape.total("cupti_exporter_tracing_records_total") <= 20
    assert kernel_blocks(scrape) == approx({"step": 800}, rel=0.05)


def test_when_all_launches_block_times_are_absent_and_counts_go_on(exporter, job_in_mode):
    job = job_in_mode("sampled", env={"CUDA_LAUNCH_BLOCKING": 1})
    job.launch("step", times=50)
    exporter.wait_for_scrape(
        lambda scrape: scrape.select(
            "cupti_exporter_source_state", state="unavailable", reason="launches_block"
        )
    )
    gates = job.standinValueWaits(...)
    job.launch("later", times=50)
    assert job.standinValueWaits(...) == gates
    scrape = job.finish(exporter)
    assert nonzero(scrape.by("cuda_kernel_launches_total", "kernel")) == {"step": 50, "later": 50}
    assert scrape.total("cuda_kernel_seconds_total") is None
    assert scrape.total("cuda_gpu_busy_seconds_total") is None
    assert "CUDA_LAUNCH_BLOCKING" in job.process.stderr


@pytest.mark.parametrize("end", ["destroy", "reset", "release", "green"])
def test_a_context_can_end_with_samples_pending(exporter, job, end):
    if end == "destroy":
        call = ("cuCtxDestroy_v2", job.cuCtxCreate_v4(..., 0, 0, 0))
    elif end == "green":
        call = ("cuGreenCtxDestroy", job.cuGreenCtxCreate(..., 1, 0, 0))
        job.cuCtxSetCurrent(job.cuCtxFromGreenCtx(..., call[1]))
    else:
        call = (f"cuDevicePrimaryCtx{end.capitalize()}_v2", 0)
    job.launch("finished", times=10, blocks=50)
    job.cuCtxSynchronize()
    job.launch("pending", times=3, blocks=ENDLESS)
    assert job.standinValueWaits(...) == 13
    job.call(*call)
    job.seen_by(exporter)

    job.use_gpu(1)
    job.launch("after", times=10, blocks=70)
    job.cuCtxSynchronize()
    assert kernel_blocks(job.finish(exporter)) == approx({"finished": 500, "after": 700}, rel=0.05)


def test_nothing_of_ours_disturbs_a_capture(exporter, job):
    captured, eager = job.cuStreamCreate(..., 1), job.cuStreamCreate(..., 1)
    kernel, memory = job.kernel("step"), job.cuMemAlloc_v2(..., 4096)
    job.cuStreamBeginCapture_v2(captured, 0)
    # The gates are set up, and these samples taken and read, while the capture is open.
    job.launch(kernel, times=10, stream=eager)
    job.launch(kernel, times=5, stream=captured)
    job.cuMemcpyAsync(memory, memory + 2048, 2048, captured)
    exporter.wait_for_scrape(lambda scrape: scrape.total("cupti_exporter_tracing_records_total"))
    assert job.standinValueWaits(...) == 10
    assert job.standinCaptureIntrusions(...) == 0

    job.cuEventRecord(job.cuEventCreate(..., 0), captured)
    assert job.standinCaptureIntrusions(...) == 1


def test_our_calls_and_memory_are_not_counted_as_the_jobs(exporter, job, job_in_mode):
    unsampled = job_in_mode("light")
    seen = []
    for each in job, unsampled:
        each.cuMemAllocHost_v2(..., 4096)
        each.launch("step", times=10)
        each.cuCtxSynchronize()
        scrape = each.seen_by(exporter)
        assert scrape.total("cuda_memory_allocated_bytes", kind="pinned", pid=each.pid) == 4096
        seen.append(each.finish(exporter).by("cuda_api_calls_total", "function", pid=each.pid))
    assert exporter.scrape().total("cupti_exporter_tracing_records_total", pid=job.pid) > 0
    assert seen[0] == seen[1]


def test_a_failed_launch_leaves_no_gate_closed_and_no_sample(exporter, job):
    kernel = job.kernel("step")
    too_wide = launch_call(kernel, threads=2048)
    # In one go, so that the gate keeper has no time to hide a gate left closed.
    calls = [too_wide, ("standinQueryValueWaits",), ("standinFailNext", OUT_OF_MEMORY)]
    calls += [launch_call(kernel, 50), ("standinQueryValueWaits",)]
    assert job.ask("statuses", calls * 5) == [INVALID_VALUE, 0, 0, OUT_OF_MEMORY, 0] * 5
    assert job.standinValueWaits(...) == 10

    job.launch(kernel, times=10, blocks=50)
    job.cuCtxSynchronize()
    scrape = job.finish(exporter)
    assert scrape.total("cuda_kernel_launches_total") == 10
    assert kernel_blocks(scrape) == approx({"step": 500}, rel=0.05)
