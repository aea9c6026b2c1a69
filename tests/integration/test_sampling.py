"""Sampled mode's estimates, against the stand-in's known durations."""

import pytest
from pytest import approx

from .machine import SECONDS_PER_BLOCK, kernel_blocks
from .remote_job import launch_call

SYNCHRONIZE = ("cuCtxSynchronize",)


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

        def advance(scrape):
            nonlocal rounds
            self.job.repeat(1, *calls)
            rounds += 1
            return condition(self._see(scrape))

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


def test_totals_hold_for_mixed_sizes_and_rare_long_kernels(job, training):
    gemm, norm, rare = job.kernel("gemm"), job.kernel("norm"), job.kernel("rare")
    step = [launch_call(gemm, 200), launch_call(gemm, 8), *[launch_call(norm, 5)] * 20]
    calls = [*step * 200, launch_call(rare, 10000), SYNCHRONIZE]
    rounds = training.rounds_until(most_launches_are_untimed, calls)

    final = training.finish()
    assert final.total("cuda_kernel_launches_total") == rounds * (len(calls) - 1)
    expected = {"gemm": rounds * 200 * 208, "norm": rounds * 200 * 100, "rare": rounds * 10000}
    assert kernel_blocks(final) == approx(expected, rel=0.01)
    assert final.total("cuda_kernel_duration_seconds_count") == approx(
        rounds * (len(calls) - 1), rel=0.01
    )
    assert final.total("cuda_gpu_busy_seconds_total") == approx(
        sum(expected.values()) * SECONDS_PER_BLOCK, rel=0.03
    )
    assert 0 < final.total("cupti_exporter_tracing_records_total") < rounds * (len(calls) - 1)


def test_a_kernel_that_first_runs_between_windows_gets_its_time(job, training):
    busy = [*[launch_call(job.kernel("busy"), 5)] * 4000, SYNCHRONIZE]
    training.rounds_until(most_launches_are_untimed, busy)
    calls = [launch_call(job.kernel("late"), 3000), *busy]
    rounds = training.rounds_until(lambda scrape: "late" in kernel_blocks(scrape), calls)
    assert kernel_blocks(training.finish())["late"] == approx(rounds * 3000, rel=0.01)


def test_a_graphs_time_is_divided_as_in_its_eager_warm_up(job, training):
    stream = job.cuStreamCreate(..., 0)
    attention, norm = job.kernel("attention"), job.kernel("norm")
    step = [launch_call(attention, 200, stream), *[launch_call(norm, 5, stream)] * 39]
    warm_ups = 3
    job.repeat(warm_ups, *step, SYNCHRONIZE)
    job.cuStreamBeginCapture_v2(stream, 0)
    job.repeat(1, *step)
    executable = job.cuGraphInstantiateWithFlags(..., job.cuStreamEndCapture(stream, ...), 0)
    # Half of each round is still queued when the next begins, as it is when a window closes.
    half, event = [("cuGraphLaunch", executable, stream)] * 100, job.cuEventCreate(..., 0)
    calls = [*half, ("cuEventRecord", event, stream), *half, ("cuEventSynchronize", event)]
    launches = 200 * training.rounds_until(most_launches_are_untimed, calls)

    final = training.finish()
    assert final.total("cuda_graph_launches_total") == launches
    steps = warm_ups + launches
    expected = {"attention": steps * 200, "norm": steps * 39 * 5}
    assert kernel_blocks(final) == approx(expected, rel=0.01)


def test_totals_hold_when_the_cpu_runs_far_ahead(job, training):
    job.launch("queued", times=50000, blocks=30)
    final = training.finish()
    assert kernel_blocks(final) == approx({"queued": 1_500_000}, rel=0.01)
    assert final.total("cuda_gpu_busy_seconds_total") == approx(1.5, rel=0.03)
