"""Mode sampled puts events and gates into the job's streams, and must harm nothing by it."""
import importlib.util
import sys

import pytest

from tests.support import Scrape

from .conftest import PROGRAMS
from .known_answers import health


def tracing_state(scrape):
    (state,) = scrape.select("cupti_exporter_source_state", source="tracing")
    return state.labels["state"], state.labels.get("reason")


def test_every_launch_timed_beside_frees_captures_and_dependent_kernels(
        compiled, run, last_scrape_file):
    with run([compiled("contention.cu", "static")], "sampled",
             CUPTI_EXPORTER_OVERHEAD_BUDGET="100%") as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total", kernel="add_one") == 6000
    assert tracing_state(final) == ("active", None), health(final)
    assert final.total("cupti_exporter_tracing_records_total") > 1000, health(final)


def test_blocking_launches_are_counted_and_not_timed(compiled, run, last_scrape_file):
    with run([compiled("contention.cu", "static")], "sampled", CUDA_LAUNCH_BLOCKING=1) as job:
        assert job.wait() == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total", kernel="add_one") == 6000
    assert tracing_state(final) == ("unavailable", "launches_block"), health(final)
    assert not final.select("cuda_kernel_seconds_total")


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_torch_profiler_sees_every_kernel(run, last_scrape_file):
    with run([sys.executable, PROGRAMS / "profiled.py"], "sampled") as job:
        job.wait_for_stdout(r"\[100, 100, 100\]", 120)
        assert job.wait() == 0, job.stderr
    assert tracing_state(Scrape(last_scrape_file.read_text())) == ("active", None)
