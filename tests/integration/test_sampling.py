"""Sampled mode's estimates, against the stand-in's known durations."""

import itertools
import os
import random

import pytest
from pytest import approx

from tests.support import wait_for

from .driver_types import PAGEABLE
from .machine import SECONDS_PER_BLOCK, SECONDS_PER_BYTE, kernel_blocks
from .remote_job import launch_call
from .sampled import (
    PATIENT_BLOCKS,
    SHORT_BLOCKS,
    SYNCHRONIZE,
    TOLERANCE,
    launch_until_timed,
    rounds_until_timed,
    timed_launches,
)


@pytest.fixture
def job(job_in_mode):
    # A budget that cannot pay for timing everything.
    return job_in_mode("sampled", overhead_budget="0.2%")


class Training:
    """Runs rounds of work, and checks in each scrape that no counter has fallen."""

    def __init__(self, exporter, job):
        self.exporter, self.job = exporter, job
        self.last = exporter.scrape()

    def _see(self, scrape):
        assert scrape.fallen_since(self.last) == []
        self.last = scrape
        return scrape

    def rounds_until(self, condition, calls):
        rounds = 0

        def advance(_):
            nonlocal rounds
            self.job.repeat(1, *calls)
            rounds += 1
            # Twice, since GPU times follow the counts.
            self.job.seen_by(self.exporter)
            return condition(self._see(self.job.seen_by(self.exporter)))

        self.exporter.wait_for_scrape(advance, condition.__name__)
        return rounds

    def finish(self):
        self.job.cuCtxSynchronize()
        return self._see(self.job.finish(self.exporter))


@pytest.fixture
def training(exporter, job):
    return Training(exporter, job)


def most_launches_are_untimed(scrape):
    return 0 < (scrape.total("cupti_exporter_tracing_coverage_ratio") or 0) < 1 / 4


def all_are_accounted_for(scrape):
    return scrape.total("cupti_exporter_unpriced_launches") == 0


def one_at_a_time(launches):
    return [call for launch in launches for call in (launch, SYNCHRONIZE)]


def test_totals_hold_for_mixed_sizes_and_rare_long_kernels(job, training):
    gemm, norm, rare = job.kernel("gemm"), job.kernel("norm"), job.kernel("rare")
    large, small, short = launch_call(gemm, 400), launch_call(gemm, 40), launch_call(norm, 30)
    # A loaded machine leaves the poller no core for short kernels amid others.
    warm_ups = training.rounds_until(all_are_accounted_for,
                                     [small, SYNCHRONIZE, short, SYNCHRONIZE])
    calls = [*[large, small, *[short] * 20] * 100, launch_call(rare, 10000), SYNCHRONIZE]
    rounds = training.rounds_until(
        lambda scrape: most_launches_are_untimed(scrape) and all_are_accounted_for(scrape), calls)

    final = training.finish()
    assert final.total("cuda_kernel_launches_total") == 2 * warm_ups + rounds * (len(calls) - 1)
    expected = {"gemm": warm_ups * 40 + rounds * 100 * 440,
                "norm": warm_ups * 30 + rounds * 100 * 600, "rare": rounds * 10000}
    assert kernel_blocks(final) == approx(expected, rel=TOLERANCE)
    assert final.total("cuda_kernel_duration_seconds_count") == approx(
        final.total("cuda_kernel_launches_total"), rel=0.01
    )
    assert final.total("cuda_gpu_busy_seconds_total") == approx(
        sum(expected.values()) * SECONDS_PER_BLOCK, rel=TOLERANCE
    )
    assert 0 < final.total("cupti_exporter_tracing_records_total") < rounds * (len(calls) - 1)


def test_a_kernel_that_first_runs_between_windows_gets_its_time(job, training):
    busy = [*[launch_call(job.kernel("busy"), 5)] * 4000, SYNCHRONIZE]
    training.rounds_until(most_launches_are_untimed, busy)
    calls = [launch_call(job.kernel("late"), PATIENT_BLOCKS), *busy]
    rounds = training.rounds_until(lambda scrape: "late" in kernel_blocks(scrape), calls)
    final = training.finish()
    assert kernel_blocks(final)["late"] == approx(rounds * PATIENT_BLOCKS, rel=TOLERANCE)


def test_a_new_kernel_gets_its_time_when_the_poller_has_used_its_allowance(exporter, start_job):
    job = start_job(mode="sampled", overhead_budget="0.01%", max_kernels=1000)
    os.sched_setaffinity(job.pid, {min(os.sched_getaffinity(0))})  # For the smallest allowance.
    job.use_gpu()
    numbers = itertools.count()

    # Only the poller's allowance keeps the second launch of new work from being timed.
    def leaves_new_work_untimed():
        before = timed_launches(job)
        job.repeat(2, launch_call(job.kernel(f"early{next(numbers)}"), 3000), SYNCHRONIZE)
        return timed_launches(job) < before + 2

    wait_for(leaves_new_work_untimed, "the poller to use its allowance")
    job.launch("once", blocks=10 * PATIENT_BLOCKS)
    job.cuCtxSynchronize()
    scrape = exporter.wait_for_scrape(lambda scrape: "once" in kernel_blocks(scrape))
    assert kernel_blocks(scrape)["once"] == approx(10 * PATIENT_BLOCKS, rel=TOLERANCE)


def test_a_search_does_not_time_all_of_a_long_step(exporter, job_in_mode):
    # The budget pays for almost no window, and the interval keeps two searches out of one step.
    job = job_in_mode("sampled", overhead_budget="0.001%", interval="2s")
    names = [f"product{number}" for number in range(8)]
    launches = [launch_call(job.kernel(name), SHORT_BLOCKS) for name in names]
    alone = one_at_a_time(launches)
    job.repeat(300, *alone)  # This uses up the samples of new work.
    rounds_until_timed(exporter, job, names, *alone)
    step = random.Random(0).choices(launches, k=1000)  # Nearly each is a group of its own.
    timed = []

    def has_searched():
        before = timed_launches(job)
        job.repeat(1, *step, SYNCHRONIZE)
        timed.append(timed_launches(job) - before)
        return sum(timed[-3:-1]) > 100  # It may span two steps, and one more sees it out.

    wait_for(has_searched, "a search")
    # A search has 200 samples. A window and the samples after a wait may meet the same step.
    assert max(timed) < 500


def test_a_graphs_time_is_divided_as_in_its_eager_warm_up(exporter, job, training):
    stream = job.cuStreamCreate(..., 0)
    attention, norm = job.kernel("attention"), job.kernel("norm")
    step = [launch_call(attention, 1000, stream), *[launch_call(norm, 40, stream)] * 9]
    eager = one_at_a_time(step)
    # The ratio of two single samples may be off by twice their tolerance.
    job.repeat(30, *eager)
    warm_ups = 30 + rounds_until_timed(exporter, job, ["attention", "norm"], *eager)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.repeat(1, *step)
    executable = job.cuGraphInstantiateWithFlags(..., job.cuStreamEndCapture(stream, ...), 0)
    # Half of each round is still queued when the next begins, as it is when a window closes.
    half, event = [("cuGraphLaunch", executable, stream)] * 100, job.cuEventCreate(..., 0)
    calls = [*half, ("cuEventRecord", event, stream), *half, ("cuEventSynchronize", event)]

    def graphs_have_a_time(scrape):
        return most_launches_are_untimed(scrape) and scrape.total("cuda_graph_seconds_total")

    launches = 200 * training.rounds_until(graphs_have_a_time, calls)

    final = training.finish()
    assert final.total("cuda_graph_launches_total") == launches
    steps = warm_ups + launches
    expected = {"attention": steps * 1000, "norm": steps * 9 * 40}
    assert kernel_blocks(final) == approx(expected, rel=TOLERANCE)


def test_totals_hold_when_the_cpu_runs_far_ahead(exporter, job, training):
    blocks = launch_until_timed(exporter, job, "queued", 30) + 1_500_000
    job.launch("queued", times=50000, blocks=30)
    final = training.finish()
    assert kernel_blocks(final) == approx({"queued": blocks}, rel=TOLERANCE)
    assert final.total("cuda_gpu_busy_seconds_total") == approx(
        blocks * SECONDS_PER_BLOCK, rel=TOLERANCE)


def test_downloads_that_become_faster_take_no_longer_than_their_calls(job, training):
    memory = job.cuMemAlloc_v2(..., 1 << 20)
    # The two sizes have one shape.
    slow, fast = (("cuMemcpyDtoH_v2", PAGEABLE, memory, size) for size in (163_000, 132_000))
    training.rounds_until(most_launches_are_untimed, [slow] * 300)
    job.repeat(3000, fast)
    final = training.finish()
    in_calls = final.total("cuda_api_seconds_total", function="cuMemcpyDtoH")
    assert 0 < final.total("cuda_memcpy_seconds_total") <= in_calls * (1 + TOLERANCE / 5)


def test_downloads_that_do_not_block_keep_their_time(job, training):
    download = "cuMemcpyDtoHAsync_v2", PAGEABLE, job.cuMemAlloc_v2(..., 1 << 20), 150_000, 0
    training.rounds_until(
        lambda scrape: most_launches_are_untimed(scrape) and all_are_accounted_for(scrape),
        [download, SYNCHRONIZE] * 300)
    final = training.finish()
    assert final.total("cuda_memcpy_seconds_total") == approx(
        final.total("cuda_memcpy_bytes_total") * SECONDS_PER_BYTE, rel=TOLERANCE)
