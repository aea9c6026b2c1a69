"""Failed calls, and time spent waiting for the GPU."""

import pytest

from . import driver_types as cu
from .remote_job import launch_call


def errors(scrape):
    return {
        (s.labels["function"], s.labels["error"], s.labels["fatal"]): s.value
        for s in scrape.select("cuda_api_errors_total")
    }


def test_errors_reach_the_job_and_are_counted(exporter, job):
    for _ in range(2):
        assert job.status_of("cuMemAlloc_v2", ..., 1 << 40) == cu.OUT_OF_MEMORY
    assert job.status_of(*launch_call(job.kernel("wide"), threads=2048)) == cu.INVALID_VALUE
    assert job.status_of("cuLaunchKernelEx", 0, 0, 0, 0) == cu.INVALID_VALUE
    scrape = job.seen_by(exporter)
    assert errors(scrape) == {
        ("cuMemAlloc", "CUDA_ERROR_OUT_OF_MEMORY", "false"): 2,
        ("cuLaunchKernel", "CUDA_ERROR_INVALID_VALUE", "false"): 1,
        ("cuLaunchKernelEx", "CUDA_ERROR_INVALID_VALUE", "false"): 1,
    }
    assert not scrape.total("cuda_kernel_launches_total")
    assert scrape.total("cuda_api_calls_total", function="cuMemAlloc") == 2


def test_not_ready_is_no_error(exporter, job):
    job.standinHold(1)
    assert job.status_of("cuStreamQuery", 0) == cu.NOT_READY
    scrape = job.seen_by(exporter)
    assert scrape.total("cuda_api_calls_total", function="cuStreamQuery") == 1
    assert errors(scrape) == {}


def test_a_kernel_fault_is_fatal_wherever_it_surfaces(exporter, job):
    kernel = job.kernel("fault")
    job.launch(kernel)
    assert job.status_of("cuCtxSynchronize") == cu.ILLEGAL_ADDRESS
    assert job.status_of(*launch_call(kernel)) == cu.ILLEGAL_ADDRESS
    assert errors(job.finish(exporter)) == {
        ("cuCtxSynchronize", "CUDA_ERROR_ILLEGAL_ADDRESS", "true"): 1,
        ("cuLaunchKernel", "CUDA_ERROR_ILLEGAL_ADDRESS", "true"): 1,
    }


def test_other_errors_that_ruin_a_context_are_fatal(exporter, job):
    for code in cu.ASSERT, cu.LAUNCH_FAILED, cu.ECC_UNCORRECTABLE:
        job.standinFailNext(code)
        assert job.status_of("cuStreamSynchronize", 0) == code
    assert job.seen_by(exporter).by("cuda_api_errors_total", "fatal") == {"true": 3}


def test_error_series_are_capped_and_keep_their_total(exporter, job):
    codes = range(2000, 2300)
    for code in codes:
        assert job.ask("repeat", 1, [("standinFailNext", code), ("cuCtxSynchronize",)]) == code
    scrape = job.seen_by(exporter)
    assert scrape.total("cuda_api_errors_total") == len(codes)
    assert len(scrape.select("cuda_api_errors_total")) <= 130
    assert scrape.duplicates() == []


@pytest.mark.parametrize(
    "wait", ["cuCtxSynchronize", "cuCtxSynchronize_v2", "cuStreamSynchronize", "cuEventSynchronize"]
)
def test_a_wait_shows_while_it_lasts(exporter, job, wait):
    argument = job.cuEventCreate(..., 0) if wait == "cuEventSynchronize" else 0
    waiter = job.on("waiter")
    waiter.use_gpu()
    assert job.seen_by(exporter).total("cuda_sync_blocked_seconds") == 0

    job.standinHold(1)
    returned = waiter.begin("call", wait, argument)
    during = exporter.wait_for_scrape(
        lambda scrape: min(
            scrape.total("cuda_sync_blocked_seconds"), scrape.total("cuda_sync_wait_seconds_total")
        ) > 0.1
    )
    job.standinHold(0)
    assert returned()[0] == 0

    after = job.seen_by(exporter)
    assert after.total("cuda_sync_blocked_seconds") == 0
    assert after.fallen_since(during) == []
    assert after.total("cuda_api_seconds_total", function=wait.removesuffix("_v2")) > 0.09
