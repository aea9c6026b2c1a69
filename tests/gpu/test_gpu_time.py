"""GPU seconds, against kernels of known length and against torch.profiler."""
import importlib.util
import json
import subprocess
import sys

import pytest

from tests.support import Scrape

from .conftest import PROGRAMS
from .known_answers import START_SECONDS, checkpoints, health

pytestmark = pytest.mark.timing


@pytest.mark.parametrize("mode", ["exact", "sampled"])
def test_kernels_of_known_length(compiled, run, last_scrape_file, mode):
    with run([compiled("spin.cu", "static")], mode) as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    measured = final.by("cuda_kernel_seconds_total", "kernel") | {
        "graphs": final.total("cuda_graph_seconds_total"),
        "busy": final.total("cuda_gpu_busy_seconds_total"),
    }
    expected = {"alone": 0.2, "overlapped": 0.2, "in_graph": 0.15, "graphs": 0.15,
                "busy": 0.2 + 0.1 + 0.15}
    actual = {name: measured.get(name) for name in expected}
    assert actual == pytest.approx(expected, rel=0.02), f"{measured}; {health(final)}"
    assert final.total("cuda_kernel_duration_seconds_count") == 20 + 2 + 30
    # The host waits for nearly all of the busy time.
    assert final.total("cuda_sync_wait_seconds_total") == pytest.approx(expected["busy"], rel=0.2)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_training_agrees_with_torch_profiler(run, tmp_path):
    command = [sys.executable, PROGRAMS / "training.py"]
    subprocess.run([*command, tmp_path / "trace.json"], check=True, timeout=START_SECONDS)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    durations = [event["dur"] / 1e6 for event in events if event.get("cat") == "kernel"]
    assert durations, "torch.profiler recorded no kernel"

    with run(command, "exact") as job:
        scrapes = [job.scrape() for _ in checkpoints(job)]
        assert job.wait() == 0, job.stderr
    before, after = scrapes
    launches, seconds = (after.total(name) - before.total(name)
                         for name in ("cuda_kernel_launches_total", "cuda_kernel_seconds_total"))
    print(f"exact mode: {launches:g} kernels, {seconds:.5f} s; "
          f"torch.profiler: {len(durations)} kernels, {sum(durations):.5f} s")
    assert launches == len(durations), health(after)
    assert seconds == pytest.approx(sum(durations), rel=0.02), health(after)
