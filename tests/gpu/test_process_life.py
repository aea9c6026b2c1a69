"""Jobs of several processes and many threads."""
import importlib.util
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import Scrape

from .conftest import PROGRAMS

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
OWN_NETWORK = ["unshare", "--net", sys.executable, PROGRAMS / "with_loopback.py"]


def launches(scrape, kernel, label):
    counts = Counter()
    for sample in scrape.select("cuda_kernel_launches_total"):
        if kernel in sample.labels["kernel"]:
            counts[sample.labels[label]] += sample.value
    return counts


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_fork_spawn_threads_and_exec(run, mode):
    with run([sys.executable, PROGRAMS / "workers.py"], mode) as job:
        job.wait_for_stdout("done", 180)
        # The forked child ends with _exit, which may lose its last interval.
        job.wait_for_scrape(lambda now: {30, 2100} <= {*launches(now, "cos", "pid").values()})
        assert len(job.scrape().select("cuda_process_up")) == 3
        assert job.finish() == 0, job.stderr
        assert job.stdout.endswith(b"replaced\n")


def test_torchrun(run, last_scrape_file):
    if subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode != 0:
        pytest.skip("this user may not make a network namespace")
    # Its store listens on every interface, so it gets a network that has only loopback.
    with run([*OWN_NETWORK, sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2",
              "--master-addr=127.0.0.1", PROGRAMS / "ranks.py"],
             "sampled", GLOO_SOCKET_IFNAME="lo") as job:
        assert job.wait(180) == 0, job.stderr
    assert launches(Scrape(last_scrape_file.read_text()), "sign", "rank") == {"0": 10, "1": 11}
