"""Python jobs on the stand-in GPU: each cause of idle time, its finding and its line."""

import json
import textwrap

import pytest

from .machine import PROGRAMS
from .python_jobs import LINES

IDLE, SPLIT = "cuda_gpu_idle_seconds_total", "cuda_gpu_time_seconds_total"
FINDING, STATE = "cuda_finding_ratio", "cuda_process_state"

LIBRARIES = {
    "torch/utils/data/dataloader.py": "def batch(dataset):\n    return dataset()\n",
    "torch/serialization.py": "def save(wait):\n    wait()\n",
    "torch/utils/checkpoint.py": "def save_on_cpu(wait):\n    wait()\n",
    "jax/_src/compiler.py": "def backend_compile(wait):\n    wait()\n",
}

LOOP = """
    import ctypes, gc
    from jax._src.compiler import backend_compile
    from torch.serialization import save
    from torch.utils.checkpoint import save_on_cpu
    from torch.utils.data.dataloader import batch
    kernels = [gpu.work(2, f"layer{{n}}") for n in range(5)] + [gpu.work(0.1, "FusedAdam")]
    heap, step = [[] for _ in range({heap})], 0
    while not gpu.told():
        for kernel in kernels: kernel()
        gpu.wait()
        step += 1
        {planted}
"""


@pytest.fixture
def training(python_job, tmp_path):
    for name, text in LIBRARIES.items():
        path = tmp_path / "site-packages" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return lambda planted, heap=0: python_job(LOOP.format(planted=planted, heap=heap))


def await_finding(exporter, finding):
    return exporter.wait_for_scrape(lambda scrape: scrape.select(FINDING, finding=finding), finding)


@pytest.mark.parametrize(
    "finding, cause, planted",
    [
        ("input_starved", "input", "batch(lambda: gpu.sleep(30)())"),
        ("host_bound", "host", "save_on_cpu(gpu.sleep(30))"),
        ("checkpoint_stalls", "checkpoint", "if step % 10 == 0: save(gpu.sleep(300))"),
        ("recompiling", "compile", "backend_compile(gpu.sleep(30))"),
        ("garbage_collection", "garbage_collection", "gc.collect()"),
    ],
)
def test_a_planted_cause_has_the_idle_time_and_its_finding_has_the_line(
    exporter, training, program, directory, finding, cause, planted
):
    training(planted, 1_000_000 if cause == "garbage_collection" else 0)
    scrape = await_finding(exporter, finding)
    idle = scrape.by(IDLE, "cause")
    assert sum(idle.values()) == pytest.approx(scrape.total(SPLIT, state="idle"), abs=1e-6)
    assert idle.pop("startup") > 0
    assert max(idle, key=idle.get) == cause
    (sample,) = scrape.select(FINDING, finding=finding)
    assert sample.labels["site"].startswith("train.py:12 ")
    assert scrape.total("cuda_process_healthy") == 0

    summary = program("summary", "--json", "--directory", directory, "--fail-on", finding)
    assert summary.wait() == 3
    (process,) = json.loads(summary.stdout)["processes"]
    assert process["findings"][0]["site"]["line"] == 12
    assert program("summary", "--directory", directory, "--fail-on", "crashed,stopped").wait() == 0


@pytest.mark.parametrize("queues, contexts, cause",
                         [(8, 1, "shared_gpu"), (1, 1, "unexplained"), (8, 2, "unexplained")])
def test_the_turns_of_another_process_have_a_cause_where_probes_can_tell(
    exporter, python_job, queues, contexts, cause
):
    python_job(f"""
        import ctypes
        kernel = gpu.work(2)
        for _ in range({contexts} - 1):
            assert gpu.cuda.cuCtxCreate_v2(ctypes.byref(ctypes.c_void_p()), 0, 0) == 0
            gpu.attach()
        while True:
            gpu.cuda.standinLoseGpu(ctypes.c_uint64(8_000_000))
            kernel()
            gpu.wait()
    """, env={"CUDA_DEVICE_MAX_CONNECTIONS": queues})
    scrape = exporter.wait_for_scrape(lambda scrape: (scrape.total(IDLE, cause=cause) or 0) > 2,
                                      cause)
    idle = scrape.by(IDLE, "cause")
    del idle["startup"]
    assert max(idle, key=idle.get) == cause
    assert (idle["shared_gpu"] > 0) == bool(scrape.select(FINDING, finding="shared_gpu")) == (
        cause == "shared_gpu")


def test_the_turns_of_another_process_are_found_though_few_launches_are_timed(exporter, python_job):
    python_job("""
        import ctypes, itertools
        first, layer = gpu.work(0.05, "cast"), gpu.work(0.05)
        for step in itertools.count():
            gpu.cuda.standinLoseGpu(ctypes.c_uint64(40_000_000 * (step > 40)))
            first()
            for _ in range(1000): layer()
            gpu.wait()
    """, overhead_budget="0.2%")

    def lost(scrape):
        return [scrape.total(IDLE, cause=cause) or 0 for cause in ("shared_gpu", "unexplained")]

    shared, unexplained = lost(exporter.wait_for_scrape(lambda scrape: sum(lost(scrape)) > 3))
    assert shared > unexplained


# As with autograd, a native thread waits for the GPU, so its hooks ask for the main thread's stack.
# Under this budget they use up their allowance, and regular readings come once a second.
SHORT_SAVES = f"""
    import ctypes
    backward = ctypes.CDLL("{PROGRAMS}/libnative_thread.so").WorkOnNativeThread
    gradient, update = gpu.kernel("gradient"), gpu.work(0.1, "FusedAdam")
    def save_checkpoint(): gpu.sleep(250)()
    def train(depth):
        if depth: return train(depth - 1)
        while True:
            for _ in range(100): backward(gpu.context, gradient, 1000); update()
            save_checkpoint()
    train(200)
"""

# As with JAX, the thread awaits its queue outside the driver, and a little too long.
SAVES_BEHIND_A_QUEUE = """
    kernels = [gpu.work(20, f"layer{n}") for n in range(6)]
    def save_checkpoint(): gpu.sleep(400)()
    def train(depth):
        if depth: return train(depth - 1)
        while True:
            for kernel in kernels: kernel()
            gpu.sleep(140)()
            save_checkpoint()
    train(200)
"""


@pytest.mark.parametrize("script", [SHORT_SAVES, SAVES_BEHIND_A_QUEUE], ids=["short", "queue"])
def test_a_checkpoint_between_two_regular_readings_has_its_time(exporter, python_job, script):
    python_job(script, overhead_budget="0.1%", interval="3s")

    def stalled(least):
        def seconds(scrape):
            return [scrape.total(IDLE, cause=cause) or 0 for cause in ("checkpoint", "host")]

        return seconds(exporter.wait_for_scrape(lambda s: sum(seconds(s)) > least, seconds=60))

    before = stalled(1)
    checkpoint, host = (late - early for early, late in zip(before, stalled(sum(before) + 2.5)))
    assert checkpoint > 4 * host


def test_an_unknown_finding_is_refused_with_the_known_ones(program, directory):
    refused = program("summary", "--directory", directory, "--fail-on", "stopped,starved")
    assert refused.wait() == 2
    assert '"starved"' in refused.stderr and "input_starved" in refused.stderr


def test_the_time_before_cuda_starts_is_start_up(exporter, preloaded, python):
    late = "import sys, time; time.sleep(1); sys.path[0] = sys.argv[1]; import gpu; input()"
    preloaded([python, "-BSc", late, LINES], mode="sampled")
    scrape = exporter.wait_for_scrape(lambda scrape: scrape.select(IDLE))
    assert scrape.total(IDLE, cause="startup") == scrape.total(SPLIT) > 0.95
    assert scrape.by(STATE, "state") == {"starting": 1}


SERVER = """
    import socketserver, threading
    server = socketserver.TCPServer(("127.0.0.1", 0), socketserver.BaseRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    kernel = gpu.work(2)
    for _ in range(1500): kernel(); gpu.wait()
    threading.Event().wait()
"""


# They share the ten seconds that it takes to be sure.
def test_a_loop_that_hangs_has_stopped_and_a_server_or_a_checkpoint_has_not(
    exporter, training, python_job, tmp_path
):
    saving = training("if step == 40: save(gpu.sleep(1e6))")
    exporter.wait_for_scrape(lambda scrape: scrape.select(STATE, state="checkpointing"))
    server = python_job(textwrap.dedent(SERVER), name="serve.py")
    exporter.wait_for_scrape(lambda scrape: scrape.select(STATE, state="idle", pid=server.pid))
    hung = python_job(
        LOOP.format(planted="if step == 40: batch(gpu.sleep(1e6))", heap=0), name="hung.py"
    )
    scrape = exporter.wait_for_scrape(
        lambda scrape: scrape.total(IDLE, cause="stopped", pid=hung.pid), seconds=60
    )
    assert {
        int(sample.labels["pid"]): (sample.labels["state"], sample.labels.get("site"))
        for sample in scrape.select(STATE)
    } == {
        saving.pid: ("checkpointing", None),
        server.pid: ("idle", None),
        hung.pid: ("stopped", "hung.py:12 <module>"),
    }
    (culprit,) = scrape.select("cuda_run_culprit_info")
    assert culprit.labels["cause"] == "stopped_on_host"

    hung.popen.kill()
    ended = exporter.wait_for_scrape(lambda scrape: scrape.select("cuda_process_exit_info"))
    assert ended.by("cuda_process_exit_info", "outcome") == {"killed": 1}
    assert ended.select(FINDING, finding="stopped", site="hung.py:12 <module>")
