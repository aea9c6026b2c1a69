"""What hooks and windows together add, by means of pairs inside one process."""
from dataclasses import dataclass
from statistics import fmean

from .estimate import Estimate, split
from .hooks import LAUNCH, ask_for_pairs
from .stage import Benchmark, Stage, traced_share
from .variant import BARE, LAUNCH_TARGET_NS, LIGHT, SAMPLED, SLOWDOWN_TARGET

# Only `sampled` has windows, and it takes many to know their mean.
_SECONDS = {BARE: 4, LIGHT: 6, SAMPLED: 12}
_WARM_UP_SECONDS = {SAMPLED: 2}


@dataclass(frozen=True)
class Pairing:
    load: str
    function: str
    threads: int = 1
    torch: bool = False


_PAIRINGS = (Pairing("launch_loop", LAUNCH), Pairing("threads", LAUNCH, threads=8),
             Pairing("decode", "cuGraphLaunch", torch=True))


def run(benchmark: Benchmark, stage: Stage) -> None:
    pairings = [pairing for pairing in _PAIRINGS if pairing.load in benchmark.loads]
    teams = [[stage.spawn(variant, pairing.torch) for variant in benchmark.among(*_SECONDS)]
             for pairing in pairings]
    for worker in stage.workers:
        worker.receive()
    rows, data = [], {}
    for pairing, team in zip(pairings, teams):
        for worker in team:
            variant = worker.variant
            if pairing.torch:
                worker.ask("load", 0, pairing.load)
            call = (pairing.function, pairing.threads)
            ask_for_pairs(worker, *call, _WARM_UP_SECONDS.get(variant, 0.2))
            before = stage.exporter.scrape()
            differences, raw = ask_for_pairs(worker, *call, _SECONDS[variant] * benchmark.scale)
            after = stage.exporter.scrape()
            stage.confirm(worker, after)

            added = Estimate.mean([fmean(part) for part in split(differences, 12)])
            data[f"{variant.name} {pairing.load}"] = added
            text, target = f"{added:.0f} ns", LAUNCH_TARGET_NS.get(variant)
            if pairing.torch:
                added *= 100 / fmean(raw)
                text, target = f"{added:.2f}%", SLOWDOWN_TARGET.get(variant)
            rows.append({"load": pairing.load, "variant": variant.name,
                         "driver's, ns": f"{fmean(raw):.0f}", "added": text,
                         "target": str(target or ""), "verdict": added.verdict(target),
                         "traced": f"{traced_share(before, after, [worker]):.2%}"})
    benchmark.report.table("Hooks and windows, paired inside one process", rows, data)
