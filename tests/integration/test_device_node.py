"""`serve --devices`: one sampler for all the GPUs of a node."""

import ctypes.util
import os

import pytest
from pytest import approx

from tests.support import flags, wait_for

from .device_scrapes import (
    COUNTED,
    POWER,
    SAMPLER,
    SM_ACTIVE,
    await_counting,
    await_device,
    await_growth,
    await_sampler,
    names,
)

MEMORY = "cuda_device_process_memory_bytes"


@pytest.mark.parametrize("source", ["gpm", "cupti"])
def test_idle_gpus_are_sampled_with_no_context(serve_devices, gpus, source):
    # CUDA's order is not NVML's.
    node = serve_devices(env={"CUDA_VISIBLE_DEVICES": "1,0"}, **{"hardware.source": source})
    await_counting(node, source, gpu=0)
    scrape = await_counting(node, source, gpu=1)
    assert scrape.select(SAMPLER, gpu=1, role="node", pid=node.pid)
    assert not scrape.select("cuda_process_up")
    assert not any(gpu.saw("had_context") for gpu in gpus)


def test_a_gpu_hidden_from_cuda_is_left_to_gpm(serve_devices):
    node = serve_devices(env={"CUDA_VISIBLE_DEVICES": "1"}, **{"hardware.source": "cupti"})
    await_counting(node, "cupti", gpu=1)
    await_device(node, {SM_ACTIVE: 0.8}, gpm="active", cupti="unavailable gpu_hidden")


def test_it_takes_over_from_a_job_and_hands_back(exporter, serve_devices, job_in_mode, gpus):
    job = job_in_mode("sampled", hardware_source="cupti")
    before = await_counting(exporter, "cupti")
    node = serve_devices(**{"hardware.source": "cupti"})
    await_sampler(exporter, node.pid)
    wait_for(lambda: gpus[0].counters_owner() == node.pid, "the node to get the counters")
    await_growth(exporter, COUNTED, 0.3, before, gpu=0)

    node.popen.terminate()
    await_sampler(exporter, job.pid)
    assert await_counting(exporter, "gpm").fallen_since(before) == []


def test_a_job_that_starts_later_leaves_the_counters_alone(serve_devices, start_job, gpus):
    node = serve_devices()
    await_counting(node, "gpm")
    job = start_job(mode="sampled", hardware_source="cupti")
    job.use_gpu()
    await_growth(node, COUNTED, 0.3, job.seen_by(node), gpu=0)
    assert not gpus[0].saw("counters")
    await_sampler(node, node.pid)


def test_processes_without_the_shim_show_their_memory_while_they_run(serve_devices, gpus):
    unknown = (1 << 64) - 1
    gpus[1].set(processes=[os.getpid(), 1 << 30, 4000000, 4096, 4000001, unknown])
    node = serve_devices()
    scrape = await_device(node, {MEMORY: (1 << 30) + 4096}, gpu=1)
    assert scrape.by(MEMORY, "pid") == {str(os.getpid()): 1 << 30, "4000000": 4096}
    gpus[1].set(processes=None)
    await_device(node, {MEMORY: None, POWER: 150}, gpu=1)


def test_the_smallest_of_many_processes_add_up_under_other(serve_devices, gpus):
    gpus[0].set(processes=[word for n in range(1, 101) for word in (4000000 + n, n)])
    by_pid = await_device(serve_devices(), {MEMORY: 5050}).by(MEMORY, "pid")
    assert (len(by_pid), by_pid["other"]) == (65, sum(range(1, 37)))


def test_with_source_none_only_health_is_reported(serve_devices):
    node = serve_devices(**{"hardware.source": "none"})
    scrape = await_device(node, {POWER: 300}, gpm="off", cupti="off")
    assert not names(scrape, "cuda_device_sm")


def test_it_follows_gpus_into_and_out_of_mig_mode(serve_devices, gpus):
    gpus[1].set(instances=2)
    node = serve_devices()
    await_counting(node, "gpm", gpu=0)
    scrape = await_device(node, {SM_ACTIVE: 0.3, POWER: 150}, gpu=1)
    assert scrape.by(SM_ACTIVE, "gpu_instance", gpu=1) == approx({"1": 0.2, "2": 0.1})

    gpus[0].set(instances=1)
    gpus[1].set(instances=0)
    await_counting(node, "gpm", gpu=1)
    node.wait_for_totals({SM_ACTIVE: approx(0.2)}, gpu=0, gpu_instance=1)
    node.wait_for_totals({"cuda_device_info": 1}, gpu=1)


def test_a_stalled_nvml_stops_neither_serving_nor_exit(serve_devices, gpus):
    gpus[0].set(stall=1)
    node = serve_devices()
    wait_for(lambda: gpus[0].saw("stalled"), "a call to stall")
    assert not names(node.scrape())
    node.popen.terminate()
    assert node.wait() == 0


def test_an_nvml_that_does_not_start_is_logged_and_serving_goes_on(serve_devices):
    node = serve_devices(env={"STANDIN_NVML": "broken"})
    node.wait_for_stderr(r"Driver Not Loaded\); try nvidia-smi")
    assert not names(node.scrape())


def test_with_no_nvml_it_refuses_to_start(program, directory):
    if ctypes.util.find_library("nvidia-ml"):
        pytest.skip("this machine has the real NVML")
    words = flags(directory=directory, **{"web.listen-address": "127.0.0.1:0"})
    node = program("serve", "--devices", *words, env={"LD_LIBRARY_PATH": ""})
    assert node.wait() == 1
    assert "libnvidia-ml.so.1 was not found" in node.stderr
