"""Captured work does not run, and a launched graph runs all that is in it."""

import pytest

from .driver_types import PAGEABLE, kernel_node
from .remote_job import launch_call, nonzero


@pytest.fixture
def stream(job):
    return job.cuStreamCreate(..., 0)


@pytest.fixture
def launches(exporter, job):
    return lambda: nonzero(job.seen_by(exporter).by("cuda_kernel_launches_total", "kernel"))


def capture(job, stream, **times_by_kernel):
    calls = []
    for name, times in times_by_kernel.items():
        calls += [launch_call(job.kernel(name), stream=stream)] * times
    return job.capture(stream, *calls)


def test_work_counts_when_its_graph_is_launched_and_not_when_captured(exporter, job, stream):
    memory = job.cuMemAlloc_v2(..., 4096)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.cuMemcpyHtoDAsync_v2(memory, PAGEABLE, 100, stream)
    job.launch("inside", times=3, stream=stream)
    job.cuMemsetD8Async(memory, 0, 50, stream)
    job.cuLaunchHostFunc(stream, 1, 0)
    job.cuMemcpyAsync(PAGEABLE, memory, 7, stream)
    graph = job.cuStreamEndCapture(stream, ...)
    executable = job.cuGraphInstantiateWithFlags(..., graph, 0)
    job.cuGraphDestroy(graph)
    scrape = job.seen_by(exporter)
    assert not scrape.total("cuda_kernel_launches_total")
    assert scrape.total("cuda_memcpy_bytes_total") == 0

    job.repeat(10, ("cuGraphLaunch", executable, stream))
    job.cuGraphExecDestroy(executable)
    scrape = job.seen_by(exporter)
    assert scrape.total("cuda_graph_launches_total") == 10
    assert nonzero(scrape.by("cuda_kernel_launches_total", "kernel")) == {"inside": 30}
    assert nonzero(scrape.by("cuda_memcpy_bytes_total", "direction")) == {
        "host_to_device": 1000,
        "device_to_host": 70,
    }
    assert scrape.total("cuda_memcpy_operations_total") == 20


def test_only_streams_in_the_capture_are_left_out(job, stream, launches):
    joined, outside = job.cuStreamCreate(..., 0), job.cuStreamCreate(..., 0)
    kernel = job.kernel("step")
    event = job.cuEventCreate(..., 0)
    job.launch(kernel, times=1, stream=joined)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.cuEventRecord(event, stream)
    job.cuStreamWaitEvent(joined, event, 0)
    job.launch(kernel, times=10, stream=joined)
    job.launch(kernel, times=100, stream=outside)
    job.cuStreamEndCapture(stream, ...)
    job.launch(kernel, times=1000, stream=joined)
    assert launches() == {"step": 1101}


def test_child_graphs_count_in_their_parent(job, stream, launches):
    child = capture(job, stream, inner=2)
    parent = capture(job, stream, outer=1)
    job.cuGraphAddChildGraphNode(..., parent, 0, 0, child)
    job.cuGraphAddChildGraphNode(..., parent, 0, 0, child)
    executable = job.cuGraphInstantiateWithParams(..., parent, bytes(32))
    job.repeat(5, ("cuGraphLaunch", executable, 0))
    assert launches() == {"outer": 5, "inner": 20}


def test_a_library_kernel_in_a_graph_has_its_name(job, stream, launches):
    library = job.cuLibraryLoadData(..., b"", 0, 0, 0, 0, 0, 0)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.launch(job.cuLibraryGetKernel(..., library, b"from_library"), stream=stream)
    graph = job.cuStreamEndCapture(stream, ...)
    job.cuGraphLaunch(job.cuGraphInstantiateWithFlags(..., graph, 0), stream)
    assert launches() == {"from_library": 1}


def test_a_handle_that_comes_back_is_a_new_graph(job, stream, launches):
    old, new = capture(job, stream, old=1), capture(job, stream, new=1)
    first = job.cuGraphInstantiateWithFlags(..., old, 0)
    job.repeat(2, ("cuGraphLaunch", first, stream))
    job.cuGraphExecDestroy(first)
    assert job.cuGraphInstantiateWithFlags(..., new, 0) == first
    job.repeat(3, ("cuGraphLaunch", first, stream))
    assert launches() == {"old": 2, "new": 3}


def test_an_updated_graph_runs_its_new_kernels(job, stream, launches):
    executable = job.cuGraphInstantiateWithFlags(..., capture(job, stream, old=1), 0)
    job.repeat(2, ("cuGraphLaunch", executable, stream))
    job.cuGraphExecUpdate_v2(executable, capture(job, stream, new=1), bytes(24))
    job.repeat(3, ("cuGraphLaunch", executable, stream))
    assert launches() == {"old": 2, "new": 3}


def test_changes_to_one_node_apply_from_the_next_launch(job, stream, launches):
    graph = capture(job, stream, old=1, kept=1)
    node = job.cuGraphGetNodes(graph, ..., [1])
    executable = job.cuGraphInstantiateWithFlags(..., graph, 0)
    job.cuGraphLaunch(executable, stream)
    job.cuGraphExecKernelNodeSetParams_v2(executable, node, kernel_node(job.kernel("new")))
    job.repeat(10, ("cuGraphLaunch", executable, stream))
    job.cuGraphNodeSetEnabled(executable, node, 0)
    job.repeat(100, ("cuGraphLaunch", executable, stream))
    assert launches() == {"old": 1, "new": 10, "kept": 111}
