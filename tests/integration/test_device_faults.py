"""Samples that cannot be right, and an NVML that does not answer."""

import pytest
from pytest import approx

from tests.support import wait_for

from .device_scrapes import (
    COUNTED,
    DROPPED,
    POWER,
    SM_ACTIVE,
    await_counting,
    await_device,
    await_growth,
    names,
)

LAUNCHES = "cuda_kernel_launches_total"


@pytest.mark.parametrize(
    "source, control, value, reason",
    [
        ("cupti", "overflow", 1, "overflow"),
        ("cupti", "sm_active", 140, "impossible"),
        ("cupti", "lost", 1, "error"),
        ("gpm", "sm_active", 140, "impossible"),
        ("gpm", "dram_active", "nan", "impossible"),
        ("gpm", "lost", 1, "gpu_lost"),
    ],
)
def test_a_bad_sample_is_dropped_counted_and_recovered_from(
    exporter, job_in_mode, gpus, source, control, value, reason
):
    gpus[0].set(generation=9 if source == "gpm" else 8)
    job = job_in_mode("sampled", hardware_source=source)
    before = await_counting(exporter, source)
    gpus[0].set(**{control: value})
    await_growth(exporter, DROPPED, 1, before, source=source, reason=reason)
    await_device(exporter, {SM_ACTIVE: None})
    gpus[0].set(**{control: None})

    after = await_counting(exporter, source)
    assert after.fallen_since(before) == []
    assert after.total("cuda_device_sm_active_seconds_total") == approx(0.8 * after.total(COUNTED))
    assert f"GPU metrics from {source} are incomplete" in job.process.stderr
    assert job.process.finish() == 0


def test_gpm_stands_in_after_an_overflow(exporter, job_in_mode, gpus):
    job_in_mode("sampled", hardware_source="cupti")
    await_counting(exporter, "cupti")
    gpus[0].set(overflow=1)
    await_device(exporter, {SM_ACTIVE: 0.8}, cupti="failed overflow", gpm="active")
    gpus[0].set(overflow=None)
    await_device(exporter, {SM_ACTIVE: 0.8}, cupti="active", gpm="off")


@pytest.mark.parametrize("control, value", [("utilization", 250), ("watts", 4e6), ("celsius", 511)])
def test_impossible_health_is_dropped_and_the_counters_go_on(exporter, job, gpus, control, value):
    before = await_counting(exporter, "nvml")
    gpus[0].set(**{control: value})
    await_growth(exporter, DROPPED, 1, before, source="nvml", reason="impossible")
    await_device(exporter, {POWER: None, SM_ACTIVE: 0.8})


def test_a_lost_gpu_does_not_disturb_another(exporter, job, gpus):
    job.use_gpu(1)
    await_counting(exporter, "gpm", gpu=0)
    await_counting(exporter, "gpm", gpu=1)
    gpus[0].set(lost=1)
    lost = await_device(exporter, {POWER: None, SM_ACTIVE: None}, nvml="failed gpu_lost")
    assert not await_growth(exporter, COUNTED, 0.3, lost, gpu=1).select(DROPPED, gpu=1)


def test_an_nvml_that_does_not_start_is_the_reason_and_cupti_still_counts(exporter, job_in_mode):
    job_in_mode("sampled", hardware_source="cupti", env={"STANDIN_NVML": "broken"})
    scrape = exporter.wait_for_totals({SM_ACTIVE: approx(0.8)})
    assert scrape.total("cupti_exporter_source_state", source="nvml", reason="nvml_refused") == 1
    assert scrape.total(POWER) is None


@pytest.mark.parametrize("source", ["gpm", "cupti"])
def test_an_nvml_stalled_from_the_start_stops_neither_snapshots_nor_exit(
    exporter, job_in_mode, gpus, source
):
    gpus[0].set(stall=1)
    job = job_in_mode("sampled", hardware_source=source)
    wait_for(lambda: gpus[0].saw("stalled"), "a call to stall")
    job.launch("gemm", times=3)
    assert not names(job.seen_by(exporter))
    assert job.finish(exporter).total(LAUNCHES, gpu_uuid=gpus[0].uuid) == 3


def test_an_nvml_that_answers_late_loses_no_launch(exporter, job_in_mode, gpus):
    gpus[0].set(stall=1)
    job = job_in_mode("light")
    job.launch("gemm", times=3)
    job.seen_by(exporter)
    gpus[0].set(stall=0)
    await_counting(exporter, "gpm")
    scrape = exporter.wait_for_totals({LAUNCHES: 3}, gpu=0)
    assert scrape.total("cuda_workload_kernel_launches_total") == 3


def test_a_later_stall_withdraws_the_values_and_stops_nothing_else(exporter, job, gpus):
    job.use_gpu(1)
    await_counting(exporter, "gpm", gpu=0)
    await_counting(exporter, "gpm", gpu=1)
    gpus[0].set(stall=1)
    stalled = await_device(exporter, {POWER: None, SM_ACTIVE: None})
    assert gpus[0].saw("stalled")
    exporter.wait_for_totals({"cupti_exporter_source_state": 1}, source="sampler", reason="stalled")
    await_growth(exporter, COUNTED, 0.2, stalled, gpu=1)
    job.launch("gemm", times=3)
    assert job.seen_by(exporter).total(LAUNCHES) == 3
    assert job.finish(exporter).total(LAUNCHES) == 3
