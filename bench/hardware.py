"""What sampling the GPU costs the job that is elected to do it, by source."""
import subprocess
import time
from statistics import fmean, median

from tests.support import PROGRAM

from . import turns
from .counter_service import counter_service
from .estimate import Estimate
from .stage import Benchmark, Stage
from .variant import BARE, SAMPLED, Variant
from .worker import Worker

_NONE = "none"
_SOURCES = ("gpm", "cupti")
_STARTS = 5
_SECONDS = 8
_CYCLES = 6
_STEADY_LOADS = ("launch_loop 1", "graph", "many_blocks")
# Each cost is judged by what it adds to `none`; start-up by what it adds to a bare job.
_TARGETS = {"start-up, ms": 300, "RSS, MiB": 64, "CPU, % of a core": 1, "slowest step, ms": 5,
            "GPU memory, MiB": None, "stalls, ns a launch": None}
_LASTING_LOADS = (
    turns.Load("launch_loop", "Launch loop", "launch_loop 1", steps=10, seconds=12, lead_in=1,
               processes=8, per_launch=True),
    turns.Load("graph", "Graphs of 1,000 empty nodes", "graph", steps=4, seconds=6, lead_in=1,
               processes=8),
)


def _await_state(stage: Stage, source: str, state: str) -> None:
    stage.exporter.wait_for_scrape(
        lambda scrape: scrape.select("cupti_exporter_source_state", source=source, state=state),
        f"{source} to be {state}", 10)


def _start(stage: Stage, source: str | None, **settings: str) -> tuple[Worker, float]:
    began = time.monotonic()
    worker = stage.spawn(SAMPLED if source else BARE, False, None, hardware_source=source or _NONE,
                         **settings)
    worker.receive()
    return worker, 1e3 * (time.monotonic() - began)


def _running_costs(stage: Stage, source: str, seconds: int, tree: str) -> dict[str, Estimate]:
    worker, _ = _start(stage, source, tree=tree)
    launches = worker.ask("load", 0, "launch_loop", 1)["launches_per_step"]
    slowest = max(worker.run_for(1.5))
    if source != _NONE:
        _await_state(stage, source, "active")
    if worker.has_mapped("libnvperf_host"):
        raise worker.failure("has loaded CUPTI's profiler itself")
    began, cpu = time.monotonic(), worker.timer_cpu_seconds()
    runs = [worker.run_for(1) for _ in range(seconds)]
    cpu = 100 * (worker.timer_cpu_seconds() - cpu) / (time.monotonic() - began)
    memory, on_gpu = worker.memory_mib(), worker.ask("gpu_memory")["used_bytes"] / 2**20
    worker.finish()
    return {"RSS, MiB": Estimate(memory, 0), "CPU, % of a core": Estimate(cpu, 1 / seconds),
            "GPU memory, MiB": Estimate(on_gpu, 0),
            "slowest step, ms": Estimate(max(slowest, *(max(run) for run in runs)) / 1e6, 0),
            # A sample that holds launches up raises the mean and not the median.
            "stalls, ns a launch": Estimate.mean(
                [(fmean(run) - median(run)) / launches for run in runs])}


def _steady_slowdown(stage: Stage, source: str, cycles: int, tree: str) -> dict[str, list[float]]:
    """In percent: one process's median step, with the counters running and paused by turns."""
    worker, _ = _start(stage, source, interval="125ms", tree=tree)
    steps: dict[tuple[str, str], list[float]] = {}
    # Graphs run a third slower once the process has run `many_blocks`, with or without the shim.
    worker.ask("load", 0, "many_blocks")
    worker.run_for(0.1)
    for _ in range(cycles):
        for request, state in (("pause", "paused"), ("resume", "active")):
            subprocess.run([PROGRAM, request, "--directory", stage.folder / "snapshots"],
                           check=True, capture_output=True)
            _await_state(stage, source, state)
            for load in _STEADY_LOADS:
                worker.ask("load", 0, load)
                steps.setdefault((load, state), []).append(median(worker.run_for(0.1)))
    worker.finish()
    return {load: [100 * (active / paused - 1)
                   for active, paused in zip(steps[load, "active"], steps[load, "paused"])]
            for load in _STEADY_LOADS}


def run(benchmark: Benchmark, stage: Stage) -> None:
    with counter_service(stage.folder) as tree:
        _measure(benchmark, stage, tree)


def _measure(benchmark: Benchmark, stage: Stage, tree: str) -> None:
    stage.start([BARE])  # While no process holds the GPU, each start would also initialise it.
    starts: dict[str | None, list[float]] = {source: [] for source in (None, *_SOURCES)}
    for _ in range(_STARTS + 1):
        for source, times in starts.items():
            worker, milliseconds = _start(stage, source, tree=tree)
            times.append(milliseconds)
            worker.finish()
    # The first round only fills the page cache.
    start_up = {source: Estimate.mean(times[1:]) for source, times in starts.items()}

    seconds = max(2, round(_SECONDS * benchmark.scale))
    without = _running_costs(stage, _NONE, seconds, tree) | {"start-up, ms": start_up[None]}
    rows, data = benchmark.report.rows(), dict[str, object]()
    for source in _SOURCES:
        costs = _running_costs(stage, source, seconds, tree) | {"start-up, ms": start_up[source]}
        for figure, target in _TARGETS.items():
            added = data[f"{source} {figure}"] = costs[figure] - without[figure]
            rows.append({"source": source, "figure": figure,
                         "without": f"{without[figure].value:.1f}", "added": f"{added:.1f}",
                         "target": str(target or ""), "verdict": added.verdict(target)})
        cycles = max(2, round(_CYCLES * benchmark.scale))
        for load, pairs in _steady_slowdown(stage, source, cycles, tree).items():
            data[f"{source} {load}"], added = pairs, Estimate.mean(pairs)
            rows.append({"source": source, "figure": f"median step of {load}, %",
                         "added": f"{added:.2f}", "verdict": added.verdict(None)})
    benchmark.report.table("The GPU sampler, in a job under run", rows, data)


def run_between_processes(benchmark: Benchmark, stage: Stage) -> None:
    """What a source costs once the job itself has started it, which a pause would not undo."""
    for number in range(_LASTING_LOADS[0].processes):
        stage.start([BARE])
        for source in _SOURCES:
            # A folder of its own makes each the sampler. All but one find the counters taken.
            worker = stage.spawn(Variant(source, mode="sampled"), hardware_source=source,
                                 directory=str(stage.folder / f"{source}{number}"))
            worker.receive()
            if source == "cupti" and not worker.has_mapped("libnvperf_host"):
                raise worker.failure("did not start CUPTI's profiler")
    rows = benchmark.report.rows()
    for load in _LASTING_LOADS:
        timings = turns.prepare(stage, load)
        turns.measure(stage, load, benchmark.scale, timings)
        bare = timings.pop(BARE)
        unit, factor = "%", 100 / bare.mean
        if load.per_launch and bare.launches_per_step:
            unit, factor = "ns a launch", 1 / bare.launches_per_step
        rows.append({"load": f"{load.title}, {unit}"} |
                    {variant.name: f"{measured.beyond(bare) * factor:.2f}"
                     for variant, measured in timings.items()})
    benchmark.report.table("Mode sampled with each source, against bare processes", rows)
