"""Which line gets what, and how each view shows it."""

import fcntl
import json
import re
import signal
import stat

import pytest
from pytest import approx

from tests.support import wait_for

from .machine import PROGRAMS
from .python_jobs import (
    IDLE,
    STOPPED,
    WAITS,
    WORK,
    await_state,
    await_stop,
    first,
    gains,
    label,
    summary_of,
)
from .sampled import TOLERANCE

LOOP = """
    work, pause = gpu.work(5), gpu.sleep(10)
    while not gpu.told():
        work()
        gpu.wait()
        pause()
    """


@pytest.fixture
def install(tmp_path):
    def write(path, source):
        path = tmp_path / "site-packages" / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
        return path

    return write


@pytest.fixture
def stacks(program, directory):
    return lambda *words: program("stacks", "--directory", directory, *words)


def test_gpu_time_is_split_between_lines_that_launch_one_kernel(exporter, python_job):
    python_job("""
        work = gpu.work(4)
        while True:
            work()
            work(); work(); work()
            gpu.wait()
        """)
    seconds = gains(exporter, WORK, 2)
    assert seconds["train.py:4 <module>"] / sum(seconds.values()) == approx(0.75, rel=2 * TOLERANCE)


def test_a_long_launch_that_no_window_meets_gets_its_time_and_its_line(exporter, python_job):
    # Both products have the same number of threads, and the budget pays for almost no window.
    python_job("""
        small, large = gpu.work(0.3, "product", 1000), gpu.work(300, "product", 1)
        norm = gpu.work(0.005, "norm")
        for _ in range(200):
            small(); gpu.wait()
        while True:
            for _ in range(40): small()
            norm(); norm()
            large()
            norm(); norm(); gpu.wait()
        """, overhead_budget="0.01%", interval="500ms")
    head = "train.py:8 <module>"
    exporter.wait_for_scrape(lambda scrape: scrape.by(WORK, "site").get(head, 0) > 0.5, head)
    seconds = gains(exporter, WORK, 2)
    assert seconds[head] / sum(seconds.values()) == approx(300 / 312, rel=TOLERANCE)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_the_sites_add_up_to_the_idle_time_and_the_waits(exporter, python_job, mode):
    job = python_job("input()\n" + LOOP.replace("\n    ", "\n"), mode=mode, max_sites=2)
    earlier = await_state(exporter)
    job.send_line()
    exporter.wait_for_scrape(
        lambda scrape: (scrape.total(WORK if mode == "sampled" else IDLE) or 0) > 0.2
    )
    assert job.finish() == 0
    final = exporter.wait_for_totals({"cuda_process_up": 0})
    assert final.fallen_since(earlier) == []
    # No stack is read before CUDA has started.
    unread = final.total("cuda_gpu_time_seconds_total", state="idle") - final.total(IDLE)
    assert 0 < unread <= final.total("cuda_gpu_idle_seconds_total", cause="startup")
    assert len(final.select(IDLE)) <= 3
    assert final.by(WAITS, "site") == {"train.py:6 <module>": final.total("cuda_sync_waits_total")}
    kernels = final.total("cuda_kernel_seconds_total")
    assert final.total(WORK) == (approx(kernels) if mode == "sampled" else None)
    assert final.select(STOPPED) == []


def test_many_waits_are_sampled_and_keep_their_proportions(exporter, python_job):
    python_job(
        """
        wait = gpu.wait
        while True:
            wait()
            wait(); wait(); wait()
        """,
        mode="light",
        overhead_budget="100%",
    )
    gains(exporter, WAITS, 20_000)
    waits = gains(exporter, WAITS, 600_000)
    assert waits["train.py:4 <module>"] / sum(waits.values()) == approx(0.75, abs=0.1)
    assert exporter.scrape().select(IDLE) == []


def test_a_native_threads_work_and_waits_go_to_the_line_that_waits_for_it(exporter, python_job):
    python_job(f"""
        import ctypes
        backward = ctypes.CDLL("{PROGRAMS}/libnative_thread.so").WorkOnNativeThread
        forward, gradient = gpu.work(4), gpu.kernel("gradient")
        while True:
            forward()
            backward(gpu.context, gradient, 12_000)
        """)
    exporter.wait_for_scrape(lambda scrape: len(scrape.by(WORK, "site").keys() - {"other"}) > 1)
    seconds = gains(exporter, WORK, 1.5)
    assert seconds["train.py:6 <module>"] / sum(seconds.values()) == approx(0.75, rel=2 * TOLERANCE)
    assert first(gains(exporter, WAITS, 20)) == "train.py:6 <module>"


def test_the_site_is_the_users_line_and_names_the_library_under_it(exporter, python_job, install):
    install(
        "torch/dataloader.py",
        "import queue\ndef fetch(): queue.Queue().get()\ndef __next__(): fetch()",
    )
    install(
        "transformers/trainer.py",
        "from torch import dataloader\ndef train(): dataloader.__next__()",
    )
    python_job("from transformers import trainer\ntrainer.train()")
    await_stop(exporter, "train.py:2 <module>", library="dataloader.py:3 __next__")


def test_a_job_that_is_an_installed_package_has_its_own_lines(
    exporter, python_job, install, tmp_path
):
    install("torch/cuda.py", "import gpu\ndef synchronize(): gpu.sleep(1e6)()")
    install("vllm/engine.py", "from torch import cuda\n\ndef step(): cuda.synchronize()")
    (tmp_path / "bin").mkdir()
    python_job("from vllm import engine; engine.step()", name="bin/vllm")
    await_stop(exporter, "engine.py:3 step", library="cuda.py:2 synchronize")


@pytest.mark.parametrize(
    "hang, function, words",
    [
        ("gpu.wait()", "cuCtxSynchronize", "in cuCtxSynchronize"),
        ("gpu.sleep(1e6)()", "cuStreamQuery", "with another thread in cuStreamQuery"),
    ],
)
def test_a_hang_shows_the_thread_that_launches_and_not_a_watchdog(
    exporter, python_job, program, directory, hang, function, words
):
    python_job(f"""
        import threading
        def watchdog():
            gpu.attach()
            while True:
                gpu.cuda.cuStreamQuery(None); gpu.sleep(10)()
        gpu.cuda.standinHold(1); gpu.work(1e6)()
        threading.Thread(target=watchdog).start(); gpu.sleep(300)()
        {hang}
        """)
    scrape = exporter.wait_for_scrape(
        lambda scrape: (scrape.total("cuda_blocked_call_seconds", function=function) or 0) > 1.1
    )
    assert scrape.by(STOPPED, "site") == {"train.py:8 <module>": 1}
    summary = program("summary", "--directory", directory).stdout.decode()
    assert f"  at train.py:8 <module>; {words} for " in summary


def test_summary_and_top_show_the_lines(exporter, python_job, program, directory):
    python_job(LOOP)
    gains(exporter, WORK, 0.3)
    text = program("summary", "--full", "--directory", directory).stdout.decode()
    for title, line in ("GPU time", 3), ("Waits for the GPU", 4), ("Idle time", 5):
        assert re.search(rf"{title} by Python line\n.*\n.*%.* train\.py:{line} <module>\n", text)
    process = summary_of(program, directory)
    assert process["idle_sites"][0]["site"] == {
        "file": "train.py",
        "line": 5,
        "function": "<module>",
    }
    assert label(process["gpu_sites"][0]["site"]) == "train.py:3 <module>"
    frame = program("top", "--directory", directory, "-n", "2").stdout.decode()
    assert re.search(r"IDLE +WAITS/S +GPU +PYTHON LINE\n *[\d.]+% .* train\.py:5 <module>", frame)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_a_trace_shows_the_lines(exporter, python_job, program, directory, tmp_path, mode):
    job = python_job(LOOP, mode=mode)
    gains(exporter, IDLE, 0.1)
    path = tmp_path / "trace.json"
    words = "--directory", directory, "--pid", job.pid, "--duration", "500ms", "-o", path
    assert program("trace", *words).wait() == 0
    events = [event for event in json.loads(path.read_text())["traceEvents"] if event["ph"] == "X"]
    sites = {
        (event["name"], event["args"]["site"])
        for event in events
        if "site" in event.get("args", ())
    }
    assert sites >= {
        ("cuLaunchKernel", "train.py:3 <module>"),
        ("cuCtxSynchronize", "train.py:4 <module>"),
    }
    assert ("work", "train.py:3 <module>") in sites or mode == "exact"
    assert "train.py:5 <module>" in {event["name"] for event in events if event["cat"] == "python"}


def test_stacks_groups_equal_ranks_and_puts_the_odd_one_first(
    exporter, python_job, stacks, tmp_path
):
    source = """
        import os
        def load():
            gpu.sleep(1e6)()
        if os.environ["RANK"] == "2":
            load()
        gpu.cuda.standinHold(1); gpu.wait()
        """
    first_rank = python_job(source, env={"RANK": 0}, run_id="r")
    script = tmp_path / "train.py"
    pids = [
        first_rank.pid,
        *(python_job(script, env={"RANK": rank}, run_id="r").pid for rank in (1, 2, 3)),
    ]
    for rank in range(4):
        await_stop(exporter, "train.py:3 load" if rank == 2 else "train.py:6 <module>", rank=rank)
    assert (
        stacks().stdout.decode()
        == f"""\
Rank 2 of train.py (pid {pids[2]})
  The thread that launches:
    {script}:3 load
    {script}:5 <module>

Ranks 0, 1, 3 of train.py (pids {pids[0]}, {pids[1]}, {pids[3]})
  The thread that launches:
    {script}:6 <module>
"""
    )
    assert (
        stacks("--pid", pids[1]).stdout.decode().startswith(f"Rank 1 of train.py (pid {pids[1]})\n")
    )


def test_folded_stacks_hold_the_idle_time(exporter, python_job, stacks, tmp_path):
    python_job(
        """
        work, hidden, pause = gpu.work(30), gpu.sleep(20), gpu.sleep(10)
        def load():
            pause()
        while True:
            work(); hidden(); gpu.wait()
            load()
        """,
        name="a;b.py",
    )
    gains(exporter, WORK, 0.2)
    path = tmp_path / "idle.folded"
    assert stacks("--folded", path, "--duration", "1s").wait() == 0
    idle = {
        line.rpartition(" ")[0]: int(line.rpartition(" ")[2])
        for line in path.read_text().splitlines()
    }
    assert first(idle) == f"<module> ({tmp_path}/a,b.py:6);load ({tmp_path}/a,b.py:3)"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_paths_are_only_in_a_file_that_others_cannot_read(
    exporter, python_job, directory, tmp_path
):
    python_job("gpu.sleep(1e6)()")
    assert str(tmp_path) not in await_stop(exporter, "train.py:1 <module>").text
    (snapshot,) = directory.glob("*/*.snapshot")
    assert bytes(tmp_path) not in snapshot.read_bytes()
    with open(snapshot.with_suffix(".stacks"), "w") as request:
        print("0123abcd 1", file=request, flush=True)
        fcntl.lockf(request, fcntl.LOCK_EX)
        (answer,) = wait_for(
            lambda: [
                path for path in directory.glob("*/*.frames") if str(tmp_path) in path.read_text()
            ],
            "an answer",
        )
        assert stat.S_IMODE(answer.stat().st_mode) == 0o600
    wait_for(lambda: not answer.exists(), "the answer to a void request to go")


def test_a_name_cannot_act_on_the_terminal(exporter, python_job, stacks, program, directory):
    python_job(r"""exec(compile("gpu.sleep(1e6)()", "a\x1b[2J\n\tend\u202e.py", "exec"))""")
    exporter.wait_for_scrape(lambda scrape: "[2J" in scrape.text)
    assert "    a\ufffd[2J\ufffd\ufffdend\ufffd.py:1 <module>\n" in stacks().stdout.decode()


def test_a_suspended_process_is_named_and_the_rest_are_shown(
    exporter, python_job, stacks, directory
):
    frozen, other = (python_job("gpu.sleep(1e6)()", name=name) for name in ("a.py", "b.py"))
    for name in "ab":
        await_stop(exporter, f"{name}.py:1 <module>")
    frozen.popen.send_signal(signal.SIGSTOP)
    answer = stacks("--timeout", "2s")
    assert answer.wait() == 1 and f"b.py (pid {other.pid})" in answer.stdout.decode()
    assert f"no stacks of pid {frozen.pid}" in answer.stderr and "suspended" in answer.stderr
    assert not [*directory.glob("*/*.stacks"), *directory.glob("*/*.frames")]


def test_the_setting_turns_it_all_off(exporter, python_job, stacks):
    python_job(LOOP, python_sites="false")
    await_state(exporter, "off")
    scrape = exporter.wait_for_scrape(
        lambda scrape: (scrape.total("cuda_sync_waits_total") or 0) > 9
    )
    assert "site=" not in scrape.text
    answer = stacks()
    assert answer.wait() == 1 and "python.sites is false" in answer.stderr


def test_a_job_with_no_python_has_no_sites_and_all_else(exporter, preloaded, stacks):
    preloaded([PROGRAMS / "embedder", "late", "none"], mode="sampled")
    await_state(exporter, "off", reason="no_python")
    assert "site=" not in exporter.wait_for_totals({"cuda_contexts": 1}).text
    assert "it runs no Python" in stacks().stderr
