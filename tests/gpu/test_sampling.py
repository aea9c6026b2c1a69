"""Mode sampled puts events into the job's streams, and must harm nothing by it."""
import importlib.util
import sys

import pytest

from tests.support import Process, Scrape

from .conftest import PROGRAMS
from .known_answers import health


def tracing_state(scrape):
    (state,) = scrape.select("cupti_exporter_source_state", source="tracing")
    return state.labels["state"], state.labels.get("reason")


@pytest.mark.timing
def test_every_launch_timed_beside_frees_captures_and_dependent_kernels(
        compiled, run, last_scrape_file):
    with run([compiled("contention.cu", "static")], "sampled",
             CUPTI_EXPORTER_OVERHEAD_BUDGET="100%") as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total", kernel="add_one") == 6000
    assert tracing_state(final) == ("active", None), health(final)
    assert final.total("cupti_exporter_tracing_records_total") > 1000, health(final)


@pytest.mark.timing
@pytest.mark.parametrize("streams, variables", [(2, {"CUDA_DEVICE_MAX_CONNECTIONS": 1}), (14, {})])
def test_streams_that_share_queues_still_overlap_and_have_times(
        compiled, run, last_scrape_file, streams, variables):
    with run([compiled("shared_queues.cu", "static"), str(streams)], "sampled", **variables) as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_seconds_total", kernel="spin_2ms") == pytest.approx(
        streams * 300 * 2e-3, rel=0.05), health(final)


@pytest.mark.timing
def test_the_wait_for_a_neighbours_time_slice_is_not_a_kernels_time(
        compiled, run, last_scrape_file):
    program = compiled("short_kernels.cu", "static")
    with Process([program, "neighbour"]) as neighbour:
        neighbour.wait_for_stdout("spinning")
        with run([program], "sampled") as job:
            assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_sync_wait_seconds_total") > 5 * 500 * 100e-6, "it had to wait"
    assert final.total("cuda_kernel_seconds_total") == pytest.approx(500 * 100e-6, rel=0.1)
    idle = final.by("cuda_gpu_idle_seconds_total", "cause")
    assert idle["shared_gpu"] > 5 * idle["unexplained"], idle


def test_blocking_launches_are_counted_and_not_timed(compiled, run, last_scrape_file):
    with run([compiled("contention.cu", "static")], "sampled", CUDA_LAUNCH_BLOCKING=1) as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total", kernel="add_one") == 6000
    assert tracing_state(final) == ("unavailable", "launches_block"), health(final)
    assert not final.select("cuda_kernel_seconds_total")


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
@pytest.mark.timing
def test_torch_profiler_sees_every_kernel(run, last_scrape_file):
    with run([sys.executable, PROGRAMS / "profiled.py"], "sampled") as job:
        job.wait_for_stdout(r"\[100, 100, 100\]", 120)
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert tracing_state(final) == ("active", None), health(final)
    seconds = final.by("cuda_kernel_seconds_total", "kernel")
    assert any("silu" in name and spent > 0 for name, spent in seconds.items()), seconds
