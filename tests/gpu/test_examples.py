"""The bundled workloads run, and show what a newcomer is promised."""
import importlib.util
import subprocess
import sys

import pytest

from tests.support import PREFIX, REPOSITORY, Scrape

from .known_answers import START_SECONDS, health

DEMO = PREFIX / "bin/cupti-exporter-demo"


def test_demo_probe_finds_the_gpu_unless_it_is_hidden(monkeypatch):
    assert subprocess.run([DEMO, "--probe"]).returncode == 0
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert subprocess.run([DEMO, "--probe"]).returncode == 1


def test_demo(run, last_scrape_file):
    with run([DEMO, "1.5"], "sampled") as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    seconds = final.by("cuda_kernel_seconds_total", "kernel")
    timed = {kernel for kernel in seconds if seconds[kernel]}
    assert timed == {"scale_values", "iterate_logistic_map", "sum_values"}, health(final)
    copied = final.by("cuda_memcpy_bytes_total", "direction")
    assert all(copied[way] for way in ("host_to_device", "device_to_device", "device_to_host"))


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_training_example(run, last_scrape_file):
    with run([sys.executable, REPOSITORY / "examples/train.py", "--steps", 100], "sampled") as job:
        assert job.wait(START_SECONDS) == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total") > 100
    assert final.total("cuda_kernel_seconds_total") > 0, health(final)
