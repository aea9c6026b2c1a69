"""The kernels in XLA's graphs get their times from a twin, which runs in a graph's place."""

import functools
import time

import pytest
from pytest import approx

from .driver_types import kernel_node
from .machine import kernel_blocks
from .remote_job import launch_call, nonzero
from .sampled import SYNCHRONIZE, TOLERANCE

# Each kernel's name and blocks. The last two are a child graph, as cuBLAS's calls are.
STEP = [("tanh", 300), ("adam", 4000), ("tanh", 300), ("gemm", 9000), ("reduce", 1000)]
LAUNCHES, SECONDS_BETWEEN_TURNS = 3, 0.25


class Step:
    def __init__(self, job, kernels=STEP, by_xla=True, chained=True, in_child=2):
        self.job, self.launches = job, 0
        self.stream = job.cuStreamCreate(..., 0)
        self.graph = self.capture(kernels[:-in_child])
        self.first = job.cuGraphGetNodes(self.graph, ..., [1])
        self.child = job.cuGraphAddChildGraphNode(..., self.graph, [self.first], int(chained),
                                                  self.capture(kernels[-in_child:]))
        embedded = job.cuGraphChildGraphNodeGetGraph(self.child, ...)
        self.inner = job.cuGraphGetNodes(embedded, ..., [1])
        instantiate = "xlaInstantiateGraph" if by_xla else "cuGraphInstantiateWithFlags"
        self.executable = job.call(instantiate, ..., self.graph, 0)
        self.launch = ("cuGraphLaunch", self.executable, self.stream)

    def capture(self, kernels):
        calls = [launch_call(self.job.kernel(name), blocks, self.stream)
                 for name, blocks in kernels]
        return self.job.capture(self.stream, *calls)

    def run(self, *before):
        self.job.repeat(1, *before, self.launch, SYNCHRONIZE)
        self.launches += 1

    def run_for_turns(self, turns, *before):
        """Returns how many launches a twin has had. The launch after each turn reads its events."""
        self.run(*before)
        for _ in range(turns):
            time.sleep(SECONDS_BETWEEN_TURNS)
            self.run(*before)
            self.run(*before)
        return self.job.standinLaunchesWithEvents(...)


def digest_of(kernels):
    return functools.reduce(lambda sum, kernel: (sum * 31 + kernel[1]) % 2**64, kernels, 0)


@pytest.fixture
def job(job_in_mode):
    return job_in_mode("sampled")


def test_each_kernel_gets_its_time_and_runs_once_in_its_order(exporter, job):
    step = Step(job)
    assert step.run_for_turns(LAUNCHES + 1) == LAUNCHES
    exporter.wait_for_scrape(lambda scrape: step.run() or "adam" in kernel_blocks(scrape))
    assert job.standinKernelDigest(...) == digest_of(STEP * step.launches)

    final = job.finish(exporter)
    assert final.total("cuda_graph_launches_total") == step.launches
    assert final.total("cuda_api_calls_total", function="cuGraphLaunch") == step.launches
    assert final.total("cuda_kernel_launches_total") == step.launches * len(STEP)
    blocks = kernel_blocks(final)
    assert sum(blocks.values()) == approx(step.launches * 14_600, rel=TOLERANCE)
    # The two kernels of the child cannot be told apart, and their time stays with the graph.
    (graph,) = blocks.keys() - {"tanh", "adam"}
    assert graph.startswith("graph of 5 nodes")
    assert blocks["tanh"] / blocks["adam"] == approx(600 / 4000, rel=TOLERANCE)
    assert blocks[graph] >= 0.99 * blocks["adam"] * 10_000 / 4000


# A slow launch call only puts the first kernel's name off until the twin's next turn.
@pytest.mark.parametrize("first_hand_over_ns", [0, 20_000_000], ids=["prompt", "slow_at_first"])
def test_a_child_of_one_kernel_gives_it_its_time(exporter, job, first_hand_over_ns):
    job.standinHandOverNodesEvery(first_hand_over_ns)
    step = Step(job, [("tanh", 30_000), ("gemm", 90_000)], in_child=1)
    step.run_for_turns(1)
    job.standinHandOverNodesEvery(0)
    step.run_for_turns(LAUNCHES - 1)
    exporter.wait_for_scrape(lambda scrape: step.run() or "tanh" in kernel_blocks(scrape))
    blocks = kernel_blocks(job.finish(exporter))
    assert blocks["gemm"] / blocks["tanh"] == approx(3, rel=TOLERANCE)


def test_the_gpus_wait_for_the_host_is_no_kernels_time(exporter, job):
    job.standinHandOverNodesEvery(1_000_000)
    step = Step(job, [("tiny", 10), ("gemm", 200_000), ("reduce", 1000)], in_child=1)
    step.run_for_turns(LAUNCHES)
    exporter.wait_for_scrape(lambda scrape: step.run() or "gemm" in kernel_blocks(scrape))
    blocks = kernel_blocks(job.finish(exporter))
    assert "tiny" not in blocks
    assert blocks["gemm"] / blocks["reduce"] == approx(200, rel=TOLERANCE)


def change_the_child(step):
    """Returns the new kernels, whose sizes have the same shapes."""
    changed = [*STEP[:-2], ("gemm", 9001), ("reduce", 1001)]
    step.job.cuGraphExecChildGraphNodeSetParams(step.executable, step.child,
                                                step.capture(changed[-2:]))
    return changed


def test_the_twin_runs_what_the_job_has_changed_and_ends_with_its_graph(job):
    step = Step(job)
    changed = change_the_child(step)
    for node, at, name, blocks in (step.first, 0, "tanh", 301), (step.inner, 3, "gemm", 9002):
        job.cuGraphExecKernelNodeSetParams_v2(step.executable, node,
                                              kernel_node(job.kernel(name), blocks))
        changed[at] = name, blocks
    assert step.run_for_turns(1) >= 1
    assert job.standinKernelDigest(...) == digest_of(changed * step.launches)

    def left():
        return job.standinGraphsWithEvents(...), job.standinTimingEventsInStream(step.stream, ...)

    assert left() == (2, 6)
    job.cuGraphExecDestroy(step.executable)
    assert left() == (0, 0)
    Step(job)
    assert left() == (0, 0), "the same graph needs no second twin"


@pytest.mark.parametrize("graph", [
    {"by_xla": False},
    {"chained": False},
    {"kernels": [("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 300), *STEP]},
], ids=["not XLA's", "branches", "has a collective"])
def test_other_graphs_get_no_twin(job, graph):
    Step(job, **graph)
    assert job.standinGraphsWithEvents(...) == 0


def test_mode_light_makes_no_twin(job_in_mode):
    assert Step(job_in_mode("light")).job.standinGraphsWithEvents(...) == 0


@pytest.mark.parametrize("change", ["switch", "whole graph", "unknown function"])
def test_a_change_that_cannot_be_passed_on_retires_the_twin(job, change):
    step = Step(job)
    symbol, *arguments = {
        "switch": ("cuGraphNodeSetEnabled", step.first, 1),
        "whole graph": ("cuGraphExecUpdate_v2", step.graph, bytes(24)),
        "unknown function": ("cuGraphExecHostNodeSetParams", step.first, bytes(16))}[change]
    job.call(symbol, step.executable, *arguments)
    assert step.run_for_turns(1) == 0


@pytest.mark.parametrize("refusal", [1, 2, 3], ids=["instantiation", "change", "launch"])
def test_the_job_does_not_notice_a_twin_that_the_driver_refuses(exporter, job, refusal):
    job.standinRefuseGraphsWithEvents(refusal)
    step = Step(job)
    changed = change_the_child(step)
    assert step.run_for_turns(1) == 0
    assert job.standinKernelDigest(...) == digest_of(changed * step.launches)
    job.cuGraphExecDestroy(step.executable)
    assert job.standinGraphsWithEvents(...) == 0
    assert not job.seen_by(exporter).total("cuda_api_errors_total")


@pytest.mark.parametrize("queues, streams, has_room", [(8, 3, True), (8, 5, False), (1, 0, False)])
def test_a_twin_runs_only_with_queues_to_spare(job_in_mode, queues, streams, has_room):
    job = job_in_mode("sampled", env={"CUDA_DEVICE_MAX_CONNECTIONS": queues})
    step = Step(job)
    beside = [launch_call(job.kernel("beside"), 1, job.cuStreamCreate(..., 0))
              for _ in range(streams)]
    assert (step.run_for_turns(1, *beside) > 0) == has_room


def test_a_launch_that_the_job_times_is_never_the_twins(job):
    step = Step(job)
    timing = ("cuEventRecord", job.cuEventCreate(..., 0), step.stream)
    assert step.run_for_turns(LAUNCHES, timing) == 0
    assert step.run_for_turns(1) > 0


def test_changes_inside_a_child_graph_count_from_the_next_launch(exporter, job):
    step = Step(job, [("outer", 1), ("old", 1), ("kept", 1)])
    original, new = step.capture([("old", 1), ("kept", 1)]), job.kernel("new")
    for times, change in enumerate([
        ("cuGraphExecChildGraphNodeSetParams", step.executable, step.child, original),
        ("cuGraphExecKernelNodeSetParams_v2", step.executable, step.inner, kernel_node(new)),
        ("cuGraphExecChildGraphNodeSetParams", step.executable, step.child, original),
        ("cuGraphNodeSetEnabled", step.executable, step.inner, 0),
    ]):
        job.repeat(10**times, change, step.launch)
    assert nonzero(job.seen_by(exporter).by("cuda_kernel_launches_total", "kernel")) == {
        "outer": 1111, "kept": 1111, "old": 101, "new": 10}
