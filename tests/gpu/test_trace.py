"""`trace` and `run --trace`, on programs whose timelines are known."""
import signal
import statistics
import sys
from collections import Counter

import pytest

from tests.support import Exporter, Trace

from .conftest import PROGRAMS
from .known_answers import START_SECONDS
from .tracing import describe, needs, start_trace

ARRAY_BYTES = 4 << 18
WAIT = "cuCtxSynchronize"
# CUPTI's own conversion of GPU times is what mode exact shows.
SLACK_NS = {"sampled": 0, "exact": 20_000}

both_modes = pytest.mark.parametrize("mode", ["sampled", "exact"])


def check_cupy_program(trace, mode):
    print(describe(trace))
    assert [(each.name, each.args.get("bytes")) for each in trace.on_gpu] == [
        *[("copy host_to_device", ARRAY_BYTES)] * 4,
        ("add_four", None),
        ("copy device_to_host", ARRAY_BYTES),
    ]
    assert all(each.launcher for each in trace.on_gpu)
    assert trace.named("add_four")[0].launcher.name.startswith("cuLaunchKernel")
    assert trace.named(WAIT)
    assert not trace.out_of_order(WAIT, SLACK_NS[mode])


@needs("cupy")
@both_modes
def test_a_running_cupy_program(run, tmp_path, mode):
    with run([sys.executable, PROGRAMS / "traced_cupy.py"], mode) as job:
        with start_trace(job, tmp_path, "1m") as tracing:
            tracing.wait_for_stderr("tracing pid")
            job.send_line()
            job.wait_for_stdout("done")
            tracing.popen.send_signal(signal.SIGINT)
            assert tracing.wait() == 0, tracing.stderr
        assert job.finish() == 0, job.stderr
    check_cupy_program(Trace(tmp_path / "trace.json"), mode)


@needs("cupy")
@both_modes
def test_a_cupy_program_from_its_start(tmp_path, mode):
    with Exporter.run([sys.executable, PROGRAMS / "traced_cupy.py"], mode=mode,
                      directory=tmp_path / "snapshots",
                      options=["--trace", tmp_path / "trace.json"]) as job:
        assert job.finish(START_SECONDS) == 0, job.stderr
        print(job.stderr)
    check_cupy_program(Trace(tmp_path / "trace.json"), mode)


@needs("torch")
@pytest.mark.timing
@both_modes
def test_a_running_pytorch_loop_twice(run, tmp_path, mode):
    with run([sys.executable, PROGRAMS / "nvtx_loop.py", "4096"], mode) as job:
        for _ in range(2):
            with start_trace(job, tmp_path, "500ms") as tracing:
                assert tracing.wait() == 0, tracing.stderr
                print(tracing.stderr)
            check_pytorch_loop(Trace(tmp_path / "trace.json"), mode)
        assert job.finish() == 0, job.stderr


def check_pytorch_loop(trace, mode):
    print(describe(trace))
    assert trace.notes == []
    faults = trace.out_of_order(WAIT, SLACK_NS[mode])
    assert not faults, (len(faults), faults[:5])
    waits = trace.named(WAIT)
    assert len(waits) > 10
    steps = [[work for work in trace.on_gpu if before.end < work.end <= after.end + SLACK_NS[mode]
              and work.start > before.end] for before, after in zip(waits, waits[1:])]
    assert len({len(step) for step in steps}) == 1, Counter(map(len, steps))
    assert all(work.launcher for step in steps for work in step)
    assert len({work.launcher.tid for work in steps[0]}) >= 2, "backward has a thread of its own"
    assert not any("overlapping" in each.track for each in trace.of("driver", "runtime"))

    # The batch is so large that a step waits for the GPU, whose last work then ends just before
    # the wait does.
    assert statistics.median(wait.end - wait.start for wait in waits) > 1_000_000
    lags = [wait.end - max(work.end for work in step) for step, wait in zip(steps, waits[1:])]
    print("ns from the last work to the end of the wait:", sorted(lags)[:: len(lags) // 8])
    assert statistics.median(lags) < 100_000
