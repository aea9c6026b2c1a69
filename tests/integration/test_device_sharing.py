"""Several processes on one GPU: one sampler, its successors, and fair shares."""

import os
import signal
import time

import pytest
from pytest import approx

from .device_scrapes import (
    COUNTED,
    ENERGY,
    SAMPLER,
    await_counting,
    await_device,
    await_growth,
    await_sampler,
    states,
)
from .machine import SECONDS_PER_BLOCK
from .remote_job import launch_call

SHARE = "cuda_gpu_attributed_seconds_total"
JOULES = "cuda_gpu_attributed_energy_joules_total"


class Witness:
    """An exporter whose every scrape is checked: device counters neither fall nor outrun time."""

    def __init__(self, exporter):
        self._exporter = exporter
        self._start = time.monotonic()
        self._highest = {}

    def wait_for_scrape(self, condition, what):
        return self._exporter.wait_for_scrape(lambda s: self._check(s) and condition(s), what)

    def wait_for_totals(self, totals, **labels):
        return self.wait_for_scrape(
            lambda s: all(s.total(name, **labels) == totals[name] for name in totals), str(totals)
        )

    def _check(self, scrape):
        assert scrape.duplicates() == []
        assert len(scrape.select(SAMPLER)) <= 1
        elapsed = time.monotonic() - self._start
        for name, rate in {COUNTED: 1, ENERGY: 300}.items():
            if scrape.select(name):
                value = scrape.one(name).value
                assert self._highest.get(name, 0) <= value <= rate * elapsed, name
                self._highest[name] = value
        return True


@pytest.fixture
def witness(exporter):
    return Witness(exporter)


@pytest.fixture
def pair(exporter, witness, job_in_mode):
    """Starts the sampler, and then a process that waits its turn."""

    def start(source, **settings):
        first = job_in_mode("sampled", **settings)
        await_counting(witness, source)
        second = job_in_mode("sampled", **settings)
        # Long enough for it to have stood for election.
        await_growth(witness, COUNTED, 0.4, second.seen_by(exporter))
        return first, second

    return start


def test_processes_that_start_together_have_one_set_of_series(witness, start_job, gpus):
    jobs = [start_job(mode="sampled", hardware_source="cupti") for _ in range(4)]
    for job in jobs:
        job.cuInit(0)
    for wait in [job.begin("call", "cuDevicePrimaryCtxRetain", ..., 0) for job in jobs]:
        wait()
    witness.wait_for_totals({"cuda_process_up": 4, SAMPLER: 1})
    scrape = await_growth(witness, COUNTED, 0.5, witness.wait_for_totals({SAMPLER: 1}))
    active = scrape.total("cuda_device_sm_active_seconds_total")
    assert active == approx(0.8 * scrape.total(COUNTED))
    assert len(scrape.select("cuda_device_info")) == 1


@pytest.mark.parametrize("ending", ["kill", "exit"])
@pytest.mark.parametrize("generation, successor", [(9, "gpm"), (8, "cupti")])
def test_a_successor_takes_over_and_uses_gpm_where_it_can(
    witness, pair, gpus, ending, generation, successor
):
    gpus[0].set(generation=generation)
    first, second = pair("cupti", hardware_source="cupti")
    if ending == "kill":
        os.kill(first.pid, signal.SIGKILL)
    assert first.process.finish() == (-signal.SIGKILL if ending == "kill" else 0)

    await_growth(witness, COUNTED, 0.3, await_sampler(witness, second.pid))
    await_counting(witness, successor)
    assert gpus[0].counters_owner() == (second.pid if successor == "cupti" else None)


@pytest.mark.parametrize("source", ["gpm", "cupti"])
def test_a_stopped_sampler_is_replaced_for_good(
    exporter, witness, pair, gpus, source
):
    first, second = pair(source, hardware_source=source)
    os.kill(first.pid, signal.SIGSTOP)
    await_sampler(witness, second.pid)
    await_counting(witness, "gpm")
    os.kill(first.pid, signal.SIGCONT)

    await_growth(witness, COUNTED, 0.5, first.seen_by(exporter))
    assert witness.wait_for_totals({SAMPLER: 1}).one(SAMPLER).labels["pid"] == str(second.pid)
    assert gpus[0].counters_owner() is None


def test_each_gpu_has_its_own_sampler(exporter, job, start_job):
    other = start_job()
    other.use_gpu(1)
    await_sampler(exporter, job.pid, gpu=0)
    await_sampler(exporter, other.pid, gpu=1)
    assert await_counting(exporter, "gpm", gpu=1).duplicates() == []


def test_a_forked_child_that_exits_leaves_the_sampler_alone(exporter, job_in_mode, gpus):
    job = job_in_mode("sampled", hardware_source="cupti")
    before = await_counting(exporter, "cupti")
    assert job.ask("fork_worker", True) == 0
    await_growth(exporter, COUNTED, 0.3, job.seen_by(exporter))
    assert states(await_counting(exporter, "cupti"), gpu=0) == states(before, gpu=0)
    assert gpus[0].counters_owner() == job.pid


def test_a_forked_child_that_lives_on_does_not_keep_the_office(witness, pair):
    first, second = pair("gpm")
    first.ask("fork_worker", False)
    os.kill(first.pid, signal.SIGKILL)
    await_growth(witness, COUNTED, 0.2, await_sampler(witness, second.pid))
    await_device(witness, gpm="active")


def test_two_saturating_processes_share_the_time_and_the_energy(exporter, job_in_mode):
    start = time.monotonic()
    jobs = [job_in_mode("exact", workload=name) for name in ("a", "b")]
    await_counting(exporter, "gpm")
    # Each stand-in runs its kernels as if it were alone, which is how time-slicing looks.
    blocks = round(0.01 / SECONDS_PER_BLOCK)
    steps = [[launch_call(job.kernel("spin"), blocks), ("cuCtxSynchronize",)] for job in jobs]
    waits = [job.begin("repeat", 200, step) for job, step in zip(jobs, steps)]
    assert [wait() for wait in waits] == [0, 0]
    exporter.wait_for_totals({"cuda_gpu_busy_seconds_total": approx(4)})
    for job in jobs:
        job.finish(exporter)
    scrape = exporter.wait_for_scrape(
        lambda s: all(s.total(SHARE, workload=name) >= 0.95 for name in "ab"),
        "each to get half of its busy time, or more",
    )
    shares = scrape.by(SHARE, "workload")
    assert sum(shares.values()) <= time.monotonic() - start
    assert all(scrape.total(JOULES, workload=name) > 0 for name in "ab")
    assert scrape.total(JOULES) <= scrape.total(ENERGY) + 1e-6
    assert scrape.by("cuda_workload_gpu_attributed_seconds_total", "workload") == approx(shares)
