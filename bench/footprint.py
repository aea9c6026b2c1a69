"""What the shim adds to a job's start-up, host memory and slowest step, without the sampler."""
import random
import time
from collections import defaultdict

from .estimate import Estimate
from .stage import Benchmark, Stage
from .variant import BARE, LIGHT, SAMPLED

_STARTS = 6
_LONG_RUNS = 3  # So many of the starts go on to run the launch loop.
_RUN_SECONDS = 2.2  # From the first kernel, past the start-up window and two snapshots.
_TARGETS = {"start-up, ms": 100, "RSS, MiB": 48, "of it anonymous, MiB": None,
            "slowest step, ms": 5}


def run(benchmark: Benchmark, stage: Stage) -> None:
    # While no process holds the GPU, each start would also initialise it.
    stage.start([BARE])
    variants = benchmark.among(BARE, LIGHT, SAMPLED)
    figures: dict[str, dict[str, list[float]]] = {v.name: defaultdict(list) for v in variants}
    # The first round only fills the page cache.
    for start in range(-1, _STARTS):
        for variant in random.sample(variants, len(variants)):
            began = time.monotonic()
            worker = stage.spawn(variant, hardware_source="none")
            worker.receive()
            own = figures[variant.name]
            if start >= 0:
                own["start-up, ms"].append(1e3 * (time.monotonic() - began))
            if 0 <= start < _LONG_RUNS:
                worker.ask("load", 0, "launch_loop", 1)
                own["slowest step, ms"].append(max(worker.run_for(_RUN_SECONDS)) / 1e6)
                own["RSS, MiB"].append(worker.memory_mib())
                own["of it anonymous, MiB"].append(worker.memory_mib("RssAnon"))
                stage.confirm(worker, stage.exporter.scrape())
            worker.finish()

    rows = []
    for figure, target in _TARGETS.items():
        bare = Estimate.mean(figures[BARE.name][figure])
        for variant in variants[1:]:
            values = figures[variant.name][figure]
            added = Estimate.mean(values) - bare
            rows.append({"figure": figure, "variant": variant.name, "bare": f"{bare.value:.1f}",
                         "added": f"{added:.1f}", "worst": f"{max(values):.1f}",
                         "target": target or "", "verdict": added.verdict(target)})
    benchmark.report.table("Added to a native job", rows, figures)
