"""JAX's kernels get times from the twins of its graphs, and its results stay the same."""
import sys

import pytest

from tests.support import Scrape

from .known_answers import START_SECONDS
from .launchers import PROGRAMS
from .tracing import needs

pytestmark = [pytest.mark.timing, needs("optax")]


def test_twins_change_no_bit_and_name_most_of_the_time(run, last_scrape_file):
    with run([sys.executable, PROGRAMS / "jax_graphs.py", 8], "sampled",
             XLA_PYTHON_CLIENT_PREALLOCATE="false",
             XLA_FLAGS="--xla_gpu_exclude_nondeterministic_ops=true") as job:
        assert job.wait(START_SECONDS) == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    seconds = final.by("cuda_kernel_seconds_total", "kernel")
    unnamed = {name: spent for name, spent in seconds.items() if name.startswith("graph")}
    in_graphs = final.total("cuda_graph_seconds_total")
    print(f"{in_graphs:.2f} s in graphs, with no name: {unnamed}")
    assert in_graphs > 2
    assert sum(unnamed.values()) < 0.1 * in_graphs
