"""A thread remembers where its launches are counted, and must forget when that changes."""

import pytest

from .remote_job import nonzero

# Well past the calls that are all timed, so that most take the short way.
MANY = 3000


@pytest.fixture
def job(job_in_mode):
    """In this mode no timer makes threads forget."""
    return job_in_mode("light")


def launches(exporter, job, label):
    return nonzero(job.seen_by(exporter).by("cuda_kernel_launches_total", label))


def portable_kernel(job):
    return job.cuLibraryGetKernel(..., job.cuLibraryLoadData(..., b"", 0, 0, 0, 0, 0, 0), b"any")


def test_a_function_handle_that_comes_back_on_another_thread(exporter, job):
    module = job.cuModuleLoadData(..., b"")
    first = job.cuModuleGetFunction(..., module, b"unloaded")
    worker = job.on("worker")
    worker.use_gpu()
    worker.launch(first, times=MANY)
    job.cuModuleUnload(module)
    assert job.kernel("loaded") == first
    worker.launch(first, times=100)
    assert launches(exporter, job, "kernel") == {"unloaded": MANY, "loaded": 100}


def test_a_stream_handle_that_comes_back_on_another_gpu(exporter, job):
    job.use_gpu(1)
    stream = job.cuStreamCreate(..., 0)
    job.use_gpu(0)
    kernel = portable_kernel(job)
    job.launch(kernel, times=MANY, stream=stream)
    job.cuStreamDestroy_v2(stream)
    assert job.cuStreamCreate(..., 0) == stream
    job.launch(kernel, times=100, stream=stream)
    assert launches(exporter, job, "gpu") == {"1": MANY, "0": 100}


def test_a_context_handle_that_comes_back_on_another_gpu(exporter, job):
    kernel = portable_kernel(job)
    first = job.cuCtxCreate_v4(..., 0, 0, 0)
    job.launch(kernel, times=MANY)
    job.cuCtxDestroy_v2(first)
    assert job.cuCtxCreate_v4(..., 0, 0, 1) == first
    job.launch(kernel, times=100)
    assert launches(exporter, job, "gpu") == {"0": MANY, "1": 100}


def test_the_default_stream_follows_the_current_context(exporter, job):
    kernel = portable_kernel(job)
    for gpu in 0, 1, 0:
        job.use_gpu(gpu)
        job.launch(kernel, times=MANY)
    assert launches(exporter, job, "gpu") == {"0": 2 * MANY, "1": MANY}


def test_a_known_launch_does_not_count_while_it_is_captured(exporter, job):
    stream, kernel = job.cuStreamCreate(..., 0), job.kernel("step")
    job.launch(kernel, times=MANY, stream=stream)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.launch(kernel, times=100, stream=stream)
    job.cuStreamEndCapture(stream, ...)
    assert launches(exporter, job, "kernel") == {"step": MANY}
