"""Which GPUs a job samples, and what they are called."""

import pytest
from pytest import approx

from .device_scrapes import POWER, SM_ACTIVE, await_counting, names, states
from .machine import UUIDS


@pytest.mark.parametrize("source", ["gpm", "cupti"])
@pytest.mark.parametrize(
    "visible, ordinal", [("0,1", 1), ("1,0", 0), (UUIDS[1], 0), (",".join(UUIDS), 1)]
)
def test_only_the_gpu_in_use_is_sampled_under_its_own_labels(
    exporter, start_job, gpus, source, visible, ordinal
):
    job = start_job(mode="sampled", hardware_source=source, env={"CUDA_VISIBLE_DEVICES": visible})
    job.use_gpu(ordinal)
    scrape = await_counting(exporter, source, gpu=1)
    assert scrape.one(SM_ACTIVE).labels == {"gpu": "1", "gpu_uuid": UUIDS[1]}
    assert not gpus[0].saw("touched") and not gpus[0].saw("had_context")


def test_a_job_with_no_context_touches_no_gpu(exporter, start_job, gpus):
    job = start_job(mode="sampled", hardware_source="cupti")
    job.cuInit(0)
    job.seen_by(exporter)
    assert not names(job.finish(exporter))
    assert not any(gpu.saw(mark) for gpu in gpus for mark in ("touched", "had_context"))


def test_a_job_on_two_gpus_has_the_counters_of_both(exporter, job_in_mode, gpus):
    job = job_in_mode("sampled", hardware_source="cupti")
    job.cuCtxCreate_v2(..., 0, 1)
    await_counting(exporter, "cupti", gpu=0)
    await_counting(exporter, "cupti", gpu=1)
    assert [gpu.counters_owner() for gpu in gpus] == [job.pid, job.pid]


def test_mig_instances_have_the_counters_and_their_gpu_the_health(exporter, job_in_mode, gpus):
    gpus[1].set(instances=3)
    for instance in 1, 2:
        visible = {"CUDA_VISIBLE_DEVICES": gpus[1].instance_uuid(instance)}
        job = job_in_mode("sampled", hardware_source="cupti", env=visible)
        job.launch("gemm", times=instance)
    launches = "cuda_kernel_launches_total"
    scrape = exporter.wait_for_totals({SM_ACTIVE: approx(0.3), POWER: 150, launches: 3}, gpu=1)

    assert scrape.by(SM_ACTIVE, "gpu_instance") == approx({"1": 0.2, "2": 0.1})
    assert scrape.by(launches, "gpu_instance", gpu_uuid=UUIDS[1]) == {"1": 1, "2": 2}
    assert scrape.one(POWER).labels == {"gpu": "1", "gpu_uuid": UUIDS[1]}
    memory = scrape.by("cuda_device_memory_total_bytes", "gpu_instance")
    assert memory == {"": 80 << 30, "1": 10 << 30, "2": 10 << 30}
    assert states(scrape, gpu_instance=2)["cupti"] == "unavailable not_supported"
    assert not names(scrape, "cuda_device_pcie_bytes")
