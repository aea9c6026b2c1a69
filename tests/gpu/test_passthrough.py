"""A job's output and exit status are its own."""
import random
import subprocess
import sys

import pytest

from tests.support import Scrape

from .conftest import PROGRAMS


@pytest.mark.parametrize("mode", ["off", "light", "sampled", "exact"])
def test_binary_output_and_exit_status(mode, run, last_scrape_file):
    command = [sys.executable, PROGRAMS / "binary_output.py"]
    data = random.Random(0).randbytes(50_000)  # Fits a pipe, so the write below cannot block.
    bare = subprocess.run(command, input=data, stdout=subprocess.PIPE)
    assert (bare.returncode, bare.stdout) == (42, data)

    with run(command, mode) as job:
        job.popen.stdin.write(data)
        assert job.finish() == bare.returncode, job.stderr
        assert job.stdout == bare.stdout
    uploaded = Scrape(last_scrape_file.read_text()).total(
        "cuda_memcpy_bytes_total", direction="host_to_device")
    assert uploaded == (None if mode == "off" else len(data))
