"""A thread remembers where its launches are counted, and must forget when that changes."""

import pytest

from .driver_types import DEVICE, INVALID_VALUE, PAGEABLE, copy_3d, kernel_node, memory_on
from .remote_job import launch_call, nonzero

# Well past the calls that are all timed, so that most take the short path.
MANY = 3000
# Copies are remembered by blocks of this size.
BLOCK = 2 << 20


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


def test_a_known_launch_that_fails_is_an_error_and_no_launch(exporter, job):
    call = launch_call(job.kernel("step"))
    job.repeat(MANY, call)
    for _ in range(10):
        job.standinFailNext(INVALID_VALUE)
        assert job.status_of(*call) == INVALID_VALUE
    scrape = job.seen_by(exporter)
    assert scrape.total("cuda_kernel_launches_total") == MANY
    assert scrape.total("cuda_api_errors_total", function="cuLaunchKernel") == 10


def test_sizes_that_differ_only_beyond_four_gibibytes(exporter, job):
    memory = job.cuMemAlloc_v2(..., 8 << 30)
    sizes = 64, (4 << 30) + 64
    job.repeat(MANY, *[("cuMemcpyDtoDAsync_v2", memory, memory, size, 0) for size in sizes])
    assert job.seen_by(exporter).total("cuda_memcpy_bytes_total") == MANY * sum(sizes)


def copies(exporter, job):
    return nonzero(job.seen_by(exporter).by("cuda_memcpy_operations_total", "direction"))


def copy(to, source):
    return "cuMemcpyAsync", to, source, 64, 0


@pytest.mark.parametrize("comes_back_as, direction", [("peer", "peer"), ("host", "device_to_host")])
def test_an_address_that_comes_back_as_other_memory(exporter, job, comes_back_as, direction):
    job.use_gpu(1)
    job.use_gpu(0)
    source, first = (job.cuMemAlloc_v2(..., BLOCK) for _ in range(2))
    worker = job.on("worker")
    worker.use_gpu()
    worker.repeat(MANY, copy(first, source))
    job.cuMemFree_v2(first)
    if comes_back_as == "peer":
        job.use_gpu(1)
        assert job.cuMemAlloc_v2(..., BLOCK) == first
    else:
        assert job.cuMemAllocHost_v2(..., BLOCK) == first
    worker.repeat(100, copy(first, source))
    assert copies(exporter, job) == {"device_to_device": MANY, direction: 100}


def test_an_address_that_is_mapped_to_another_gpu(exporter, job):
    job.use_gpu(1)
    job.use_gpu(0)
    source, mapped = job.cuMemAlloc_v2(..., BLOCK), job.cuMemAddressReserve(..., BLOCK, 0, 0, 0)
    for gpu, times in (0, MANY), (1, 100):
        job.cuMemMap(mapped, BLOCK, 0, job.cuMemCreate(..., BLOCK, memory_on(gpu), 0), 0)
        job.repeat(times, copy(mapped, source))
        job.cuMemUnmap(mapped, BLOCK)
    assert copies(exporter, job) == {"device_to_device": MANY, "peer": 100}


def test_memory_of_several_kinds_in_one_block(exporter, job):
    source = job.cuMemAlloc_v2(..., BLOCK)
    on_gpu, pinned = job.cuMemAlloc_v2(..., 4096), job.cuMemAllocHost_v2(..., 4096)
    assert on_gpu // BLOCK == pinned // BLOCK
    job.repeat(MANY, copy(on_gpu, source), copy(pinned, source), copy(source, PAGEABLE))
    assert copies(exporter, job) == dict.fromkeys(
        ["device_to_device", "device_to_host", "host_to_device"], MANY)


def test_a_known_copy_does_not_count_while_it_is_captured(exporter, job):
    stream, memory = job.cuStreamCreate(..., 0), job.cuMemAlloc_v2(..., BLOCK)
    call = "cuMemcpyAsync", memory, memory, 64, stream
    job.repeat(MANY, call)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.repeat(100, call)
    job.cuStreamEndCapture(stream, ...)
    assert copies(exporter, job) == {"device_to_device": MANY}
    assert job.seen_by(exporter).total("cuda_memcpy_bytes_total") == MANY * 64


def pageable_bytes(exporter, job):
    return job.seen_by(exporter).total("cuda_memcpy_pageable_bytes_total")


def test_values_that_go_to_memory_that_is_no_longer_pinned(exporter, job):
    memory = job.cuMemAlloc_v2(..., BLOCK)
    download = "cuMemcpyDtoHAsync_v2", PAGEABLE, memory, 8, 0
    job.cuMemHostRegister_v2(PAGEABLE, 4096, 0)
    worker = job.on("worker")
    worker.use_gpu()
    worker.repeat(MANY, download)
    job.cuMemHostUnregister(PAGEABLE)
    worker.repeat(100, download)
    assert copies(exporter, job) == {"device_to_host": MANY + 100}
    assert pageable_bytes(exporter, job) == 100 * 8


def test_values_that_go_to_both_kinds_of_host_memory(exporter, job):
    memory, pinned = job.cuMemAlloc_v2(..., BLOCK), job.cuMemAllocHost_v2(..., 8)
    job.repeat(MANY, *[("cuMemcpyDtoHAsync_v2", to, memory, 8, 0) for to in (pinned, PAGEABLE)])
    assert job.seen_by(exporter).total("cuda_memcpy_bytes_total") == 2 * MANY * 8
    assert pageable_bytes(exporter, job) == MANY * 8


def captured(job, kernel):
    stream = job.cuStreamCreate(..., 0)
    return job.capture(stream, launch_call(job.kernel(kernel), stream=stream))


def first_node(job, graph):
    return job.cuGraphGetNodes(graph, ..., [1])


def test_a_node_that_goes_back_and_forth_between_kernels(exporter, job):
    graph = captured(job, "first")
    executable = job.cuGraphInstantiateWithFlags(..., graph, 0)
    first, second = (("cuGraphExecKernelNodeSetParams_v2", executable, first_node(job, graph),
                      kernel_node(job.kernel(name))) for name in ("first", "second"))
    launch = "cuGraphLaunch", executable, 0
    job.repeat(10, first, launch, first, launch, second, launch)
    assert launches(exporter, job, "kernel") == {"first": 20, "second": 10}


def test_a_known_change_to_an_executable_graph_whose_handle_has_come_back(exporter, job):
    graph = captured(job, "old")
    handles = set()
    for _ in range(2):
        handles.add(executable := job.cuGraphInstantiateWithFlags(..., graph, 0))
        job.repeat(5, ("cuGraphExecKernelNodeSetParams_v2", executable, first_node(job, graph),
                       kernel_node(job.kernel("new"))), ("cuGraphLaunch", executable, 0))
        job.cuGraphExecDestroy(executable)
    assert len(handles) == 1
    assert launches(exporter, job, "kernel") == {"new": 10}


@pytest.mark.parametrize("how", ["edited", "replaced"])
def test_a_known_child_graph_that_has_other_work_now(exporter, job, how):
    child, parent = captured(job, "old"), job.cuGraphCreate(..., 0)
    node = job.cuGraphAddChildGraphNode(..., parent, 0, 0, child)
    executable = job.cuGraphInstantiateWithFlags(..., parent, 0)
    step = (("cuGraphExecChildGraphNodeSetParams", executable, node, child),
            ("cuGraphLaunch", executable, 0))
    new = job.kernel("new")
    job.repeat(10, *step)
    if how == "edited":
        job.cuGraphKernelNodeSetParams_v2(first_node(job, child), kernel_node(new))
    else:
        job.cuGraphDestroy(child)
        assert captured(job, "new") == child
    job.repeat(5, *step)
    assert launches(exporter, job, "kernel") == {"old": 10, "new": 5}


def test_a_copy_node_that_changes_its_size(exporter, job):
    stream, memory = job.cuStreamCreate(..., 0), job.cuMemAlloc_v2(..., BLOCK)
    graph = job.capture(stream, ("cuMemcpyDtoDAsync_v2", memory, memory, 1, stream))
    executable = job.cuGraphInstantiateWithFlags(..., graph, 0)
    small, large = (("cuGraphExecMemcpyNodeSetParams", executable, first_node(job, graph),
                     copy_3d((DEVICE, memory), (DEVICE, memory), size, 1, 1, size), 0)
                    for size in (1, 1000))
    launch = "cuGraphLaunch", executable, 0
    job.repeat(10, small, launch, small, launch, large, launch)
    assert job.seen_by(exporter).total("cuda_memcpy_bytes_total") == 10 * 1002


def test_a_change_without_parameters_gets_the_drivers_error(job):
    graph = captured(job, "any")
    target = job.cuGraphInstantiateWithFlags(..., graph, 0), first_node(job, graph)
    assert job.status_of("cuGraphExecKernelNodeSetParams_v2", *target, 0) == INVALID_VALUE
    assert job.status_of("cuGraphExecMemcpyNodeSetParams", *target, 0, 0) == INVALID_VALUE


def test_a_trace_has_known_launches_too(job_in_mode, start_trace):
    # With these settings, windows and intervals seldom make the thread forget.
    job = job_in_mode("sampled", overhead_budget="0.01%", interval="10s")
    kernel = job.kernel("step")
    job.launch(kernel, times=3 * MANY)
    job.cuCtxSynchronize()
    command = start_trace(job).begun()
    job.launch(kernel, times=100)
    job.cuCtxSynchronize()
    assert len(command.stop().named("cuLaunchKernel")) == 100
