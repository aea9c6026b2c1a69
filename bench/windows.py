"""What tracing windows and the timer add to an unbroken launch loop, inside one process."""
from statistics import fmean, median

from .estimate import Estimate
from .hooks import LAUNCH
from .stage import Benchmark, Stage, own_view, traced_share
from .variant import BARE, LAUNCH_TARGET_NS, LIGHT, SAMPLED

_SECONDS = {BARE: 5, LIGHT: 4, SAMPLED: 8}
_SLOW = 1.15  # Of the median. It only sorts batches for the reader; the verdict does not use it.


def run(benchmark: Benchmark, stage: Stage) -> None:
    rows, excess = [], {}
    for worker in stage.start(benchmark.among(*_SECONDS)):
        variant = worker.variant
        with stage.surviving(variant):
            launches = worker.ask("load", 0, "launch_loop", 1)["launches_per_step"]
            worker.run_for(2.5 if variant.traces else 0.2)
            before = stage.exporter.scrape()
            seconds = [[batch / launches for batch in worker.run_for(1)]
                       for _ in range(max(3, round(_SECONDS[variant] * benchmark.scale)))]
            after = stage.exporter.scrape()
            stage.confirm(worker, after)

            # The median batch lies outside the windows, so the mean exceeds it by what they cost.
            # Interrupts also raise the mean; bare's excess takes those out again.
            excess[variant.name] = Estimate.mean([fmean(one) - median(one) for one in seconds])
            batches = [batch for one in seconds for batch in one]
            usual = median(batches)
            slow = [batch for batch in batches if batch > _SLOW * usual]
            row = {"variant": variant.name, "usual, ns": f"{usual:.0f}",
                   "slow batches": f"{len(slow) / len(batches):.1%} at {fmean(slow or [0]):.0f} ns",
                   "mean less median, ns": f"{excess[variant.name]:.1f}"}
            if variant != BARE:
                added = benchmark.hook_ns[variant, LAUNCH] + excess[variant.name] - excess["bare"]
                share = traced_share(before, after, [worker])
                target = LAUNCH_TARGET_NS[variant]
                row |= {"with the hook, ns": f"{added:.1f}", "target": str(target),
                        "verdict": added.verdict(target) if share < 0.4 else
                        "unresolved: the median batch may be traced",
                        "traced": f"{share:.1%}", "shim's view": own_view(after, worker)}
            rows.append(row)
    benchmark.report.table("Added to a native launch: hook, windows and timer", rows, excess)
