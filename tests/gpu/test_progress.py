"""Steps, idle time, hangs and stragglers, against what each program does."""
import json
import statistics
import sys
import time

import pytest
from pytest import approx

from tests.support import Scrape

from .conftest import PROGRAMS
from .known_answers import INTERVAL_SECONDS, START_SECONDS
from .tracing import needs


def rises(before, after, name, label):
    earlier = before.by(name, label)
    return {key: value - earlier.get(key, 0) for key, value in after.by(name, label).items()}


@pytest.mark.parametrize("loop, basis", [
    *(pytest.param(loop, "optimizer", marks=needs("torch"))
      for loop in ("transformer", "cnn", "accumulation", "compiled")),
    pytest.param("with_jax", "pattern", marks=needs("optax"))])
def test_steps_agree_with_the_loops_own_clock(run, last_scrape_file, loop, basis):
    with run([sys.executable, PROGRAMS / "loops.py", loop], "sampled",
             XLA_PYTHON_CLIENT_PREALLOCATE="false", TORCHINDUCTOR_COMPILE_THREADS=1) as job:
        warm = job.wait_for_scrape(
            lambda now: (now.total("cuda_steps_total", basis=basis) or 0) >= 60, "steps", 75)
        assert job.wait(START_SECONDS) == 0, job.stderr
        durations = json.loads(job.stdout.splitlines()[-1])
    final = Scrape(last_scrape_file.read_text())
    timed, seconds = (final.total(name) - warm.total(name) for name in (
        "cuda_step_duration_seconds_count", "cuda_step_duration_seconds_sum"))
    own_mean = statistics.mean(durations[int(warm.total("cuda_steps_total")):])
    print(f"{loop}: {final.total('cuda_steps_total'):g} steps of {len(durations)}, "
          f"{seconds / timed * 1e3:.3f} ms against {own_mean * 1e3:.3f}; "
          f"{final.total('cuda_graph_launches_total'):g} graph launches")
    assert final.by("cuda_steps_total", "basis") == {basis: approx(len(durations), rel=0.02)}
    assert seconds / timed == approx(own_mean, rel=0.02)
    assert loop != "compiled" or final.total("cuda_graph_launches_total") > len(durations)


@needs("torch")
@pytest.mark.parametrize("optimiser", ["adamw_foreach", "adamw_fused", "sgd"])
@pytest.mark.parametrize("width, depth", [(8192, 4), (2048, 24), (256, 64)])
@pytest.mark.parametrize("micro_batches", [1, 4])
def test_steps_are_exact(run, last_scrape_file, optimiser, width, depth, micro_batches):
    command = [sys.executable, PROGRAMS / "optimisers.py", optimiser, width, depth, micro_batches]
    with run([*command, 120], "sampled") as job:
        assert job.wait(START_SECONDS) == 0, job.stderr
    assert Scrape(last_scrape_file.read_text()).total("cuda_steps_total") == 120


@needs("torch")
def test_random_launches_have_no_steps(run, last_scrape_file):
    with run([sys.executable, PROGRAMS / "loops.py", "random_launches"], "sampled") as job:
        assert job.wait(START_SECONDS) == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    assert final.total("cuda_kernel_launches_total") > 1000
    assert final.select("cuda_steps_total") == []


@needs("torch")
@pytest.mark.timing
@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_a_loop_that_sleeps_30_percent_is_that_idle(run, mode):
    with run([sys.executable, PROGRAMS / "sleeper.py"], mode) as job:
        job.wait_for_stdout("ready", START_SECONDS)
        time.sleep(1)
        started, before = time.monotonic(), job.scrape()
        # A scrape may be off by the 80 ms of work in the queue, which must be small beside this.
        time.sleep(12)
        elapsed, after = time.monotonic() - started, job.scrape()
        assert job.finish() == 0, job.stderr
    states = rises(before, after, "cuda_gpu_time_seconds_total", "state")
    wall = sum(states.values())
    paused = after.total("cuda_launch_pause_seconds_total") - before.total(
        "cuda_launch_pause_seconds_total")
    print(f"{mode}: idle {states['idle'] / wall:.1%}, paused {paused / wall:.1%}; {states}")
    assert wall == approx(elapsed, abs=1.5 * INTERVAL_SECONDS)
    assert states["idle"] / wall == approx(0.3, abs=0.03)
    assert paused / wall == approx(0.3, abs=0.05)


@pytest.mark.timing
@pytest.mark.parametrize("mode", ["sampled", "exact"])
@pytest.mark.parametrize("how, function, kernel", [
    ("wait", "cuCtxSynchronize", "hangs"), ("poll", "cuStreamQuery", "hangs"),
    ("queue", "cuLaunchKernel", "healthy")])
def test_a_hung_kernel_shows_within_three_intervals(compiled, run, mode, how, function, kernel):
    with run([compiled("hang.cu", "static"), how, 3], mode) as job:
        idle = job.wait_for_scrape(lambda now: now.by("cuda_last_kernel_info", "kernel") == {
            "healthy": 1} and now.total("cuda_last_launch_age_seconds") > 0.5)
        assert idle.select("cuda_blocked_call_seconds") == []
        job.send_line()
        job.wait_for_stdout("launched")
        launched = time.monotonic()
        first = job.wait_for_scrape(lambda now: now.select("cuda_blocked_call_seconds"))
        intervals = (time.monotonic() - launched) / INTERVAL_SECONDS
        later = job.wait_for_scrape(lambda now: (now.total("cuda_blocked_call_seconds") or 0) > 1)
        assert job.wait() == 0, job.stderr
    print(f"{mode}, {how}: shown after {intervals:.1f} intervals")
    assert intervals <= 3
    assert later.by("cuda_blocked_call_seconds", "function").keys() == {function}
    assert later.by("cuda_last_kernel_info", "kernel") == {kernel: 1}
    assert later.total("cuda_last_launch_age_seconds") > 1
    assert rises(first, later, "cuda_gpu_time_seconds_total", "state")["idle"] < 0.01


@needs("torch")
def test_the_slow_rank_waits_least_and_the_stopped_one_lags(run, torchrun, tmp_path):
    with run(torchrun(2, PROGRAMS / "straggler.py", tmp_path / "stop"), "sampled",
             GLOO_SOCKET_IFNAME="lo") as job:
        def at_step(count):
            return job.wait_for_scrape(lambda now: min(
                now.total("cuda_steps_total", rank=rank) or 0 for rank in (0, 1)) >= count,
                "steps", 75)

        before, after = at_step(20), at_step(120)
        (tmp_path / "stop").touch()
        hung = job.wait_for_scrape(
            lambda now: min(now.by("cuda_last_launch_age_seconds", "rank").values()) > 1)
        job.popen.terminate()  # torchrun's ranks are in sessions of their own.
        job.wait()
    waited = rises(before, after, "cuda_collective_seconds_total", "rank")
    calls = hung.by("cuda_collective_calls_total", "rank")
    print(f"seconds in collectives: {waited}; calls in the hang: {calls}")
    assert waited["1"] < waited["0"] / 2
    assert calls["0"] < calls["1"]
    assert len(hung.by("cuda_process_up", "run_id")) == 1


@needs("torch")
@pytest.mark.timing
@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_a_kernel_of_nccl_is_communication(run, torchrun, last_scrape_file, mode):
    with run(torchrun(1, PROGRAMS / "nccl_self.py"), mode, NCCL_SOCKET_IFNAME="lo") as job:
        assert job.wait(START_SECONDS) == 0, job.stderr
    final = Scrape(last_scrape_file.read_text())
    states = final.by("cuda_gpu_time_seconds_total", "state")
    seconds = final.total("cuda_collective_seconds_total")
    print(f"{mode}: {seconds} s; {states}; {final.by('cuda_kernel_launches_total', 'kernel')}")
    assert final.by("cuda_collective_calls_total", "collective") == {"send_recv": 20}
    assert states["communication"] == approx(seconds, rel=0.1)
