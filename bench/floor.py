"""The least that any shim could cost launch-bound Python, and what counting its getters costs."""
from .hooks import confirm_rewiring, typical
from .overhead import TORCH_LOADS
from .stage import Benchmark, Stage
from .variant import LIGHT

_SECONDS = 30
_COMPARISONS = {
    "Stubs that only jump": ("jumps", "driver"),
    "The shim": ("shim", "driver"),
    "Saved if the getters' stubs only jumped": ("shim", "jumping getters"),
    "Saved if the getters had no stubs": ("shim", "bare getters"),
}


def run(benchmark: Benchmark, stage: Stage) -> None:
    (worker,) = stage.start([LIGHT], torch=True)
    rows = benchmark.report.rows()
    seconds = _SECONDS * benchmark.scale
    for load in TORCH_LOADS:
        if not load.launch_bound or load.name not in benchmark.loads:
            continue
        worker.ask("load", 0, load.name)
        confirm_rewiring(stage, worker)
        steps = worker.ask("floor", seconds, work_seconds=seconds)
        row = {"load": load.name}
        for title, (more, less) in _COMPARISONS.items():
            added = typical([100 * (a - b) / bare
                             for a, b, bare in zip(steps[more], steps[less], steps["driver"])])
            row[f"{title}, %"] = f"{added:.2f}"
        rows.append(row)
    benchmark.report.table("The floor, in mode light", rows)
