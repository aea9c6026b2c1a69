"""What hooks and windows together add, by means of pairs inside the same processes."""
import time
from dataclasses import dataclass, replace
from statistics import fmean

from . import turns
from .estimate import Estimate, split
from .hooks import LAUNCH, ask_for_pairs, confirm_rewiring
from .overhead import RANKS
from .stage import Benchmark, Stage, traced_share
from .variant import BARE, LAUNCH_TARGET_NS, LIGHT, SAMPLED, SLOWDOWN_TARGET, Variant
from .worker import Worker, WorkerFailed

# Only `sampled` has windows, and it takes many to know their mean.
_SECONDS = {BARE: 4, LIGHT: 6, SAMPLED: 12}
_WARM_UP_SECONDS = {SAMPLED: 2}
# The twin of a graph would miss the changes on the driver's side, so it must be done by then.
_TWIN_SECONDS = 1.5
# Turns of several of the governor's ticks, so that it sees the load's true rate.
_RANKS = replace(RANKS, steps=24)


@dataclass(frozen=True)
class Pairing:
    load: str
    function: str = ""
    threads: int = 1
    torch: bool = False
    processes: int = 1
    per_launch: bool = False
    rewired: bool = False
    teams: int = 1  # Several share the time, where a hook's cost differs between processes.


@dataclass(frozen=True)
class _Measured:
    added_ns: list[float]  # In each pair.
    raw_ns: float
    traced: float


_PAIRINGS = (Pairing("launch_loop", LAUNCH, per_launch=True, teams=8),
             Pairing("threads", LAUNCH, threads=8, per_launch=True),
             Pairing(RANKS.name, processes=RANKS.processes),
             Pairing("decode", "cuGraphLaunch", torch=True),
             Pairing("gpu_bound", "step", torch=True, rewired=True),
             Pairing("llama", "step", torch=True, rewired=True),
             Pairing("jax_mlp", "step", torch=True, rewired=True),
             Pairing("bursts", "step", torch=True, rewired=True))


def pairs(pairing: Pairing, team: list[Worker], seconds: float) -> tuple[list[float], list[float]]:
    """For each pair, the nanoseconds that the job's entry points add, and the driver's own."""
    if len(team) == 1:
        return ask_for_pairs(team[0], pairing.function, pairing.threads, seconds)
    # Ranks must all change sides at the same step, so they are told when.
    means: dict[str, list[float]] = {"turn": [], "raw_turn": []}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for verb in ("turn", "raw_turn", "raw_turn", "turn"):
            means[verb].append(fmean(turns.turn(team, _RANKS, verb)))
    return [a - b for a, b in zip(means["turn"], means["raw_turn"])], means["raw_turn"]


def _set_up(stage: Stage, pairing: Pairing, team: list[Worker]) -> None:
    if pairing.torch:
        team[0].ask("load", 0, pairing.load)
    elif len(team) > 1:
        turns.send_load(stage, team, _RANKS)
        for worker in team:
            worker.receive()


def _measure(benchmark: Benchmark, stage: Stage, pairing: Pairing,
             team: list[Worker]) -> _Measured:
    variant = team[0].variant
    _set_up(stage, pairing, team)
    if pairing.rewired and variant.mode:
        team[0].run_for(_TWIN_SECONDS)
        confirm_rewiring(stage, team[0])
    pairs(pairing, team, _WARM_UP_SECONDS.get(variant, 0.2))
    before = stage.exporter.scrape()
    differences, raw = pairs(pairing, team, _SECONDS[variant] * benchmark.scale / pairing.teams)
    after = stage.exporter.scrape()
    for worker in team:
        stage.confirm(worker, after)
    return _Measured(differences, fmean(raw), traced_share(before, after, team))


def _row(pairing: Pairing, variant: Variant, teams: list[_Measured]) -> dict[str, str]:
    parts = split(teams[0].added_ns, 12) if len(teams) == 1 else [team.added_ns for team in teams]
    added = Estimate.mean([fmean(part) for part in parts])
    raw_ns = fmean(team.raw_ns for team in teams)
    text, target = f"{added:.0f} ns", LAUNCH_TARGET_NS.get(variant)
    if not pairing.per_launch:
        added *= 100 / raw_ns
        text, target = f"{added:.2f}%", SLOWDOWN_TARGET.get(variant)
    return {"load": pairing.load, "variant": variant.name, "driver's, ns": f"{raw_ns:.0f}",
            "added": text, "target": str(target or ""), "verdict": added.verdict(target),
            "traced": f"{fmean(team.traced for team in teams):.2%}"}


def run(benchmark: Benchmark, stage: Stage) -> None:
    jobs = [(pairing, variant,
             [[stage.spawn(variant, pairing.torch) for _ in range(pairing.processes)]
              for _ in range(pairing.teams)])
            for pairing in _PAIRINGS if pairing.load in benchmark.loads
            for variant in benchmark.among(*_SECONDS)]
    for worker in stage.workers:
        worker.receive()
    rows, data = benchmark.report.rows(), {}
    for pairing, variant, teams in jobs:
        try:
            measured = [_measure(benchmark, stage, pairing, team) for team in teams]
        except WorkerFailed as failure:  # Each pairing has workers of its own.
            benchmark.report.failure(f"{pairing.load}: {failure}")
        else:
            data[f"{variant.name} {pairing.load}"] = [team.added_ns for team in measured]
            rows.append(_row(pairing, variant, measured))
    benchmark.report.table("Hooks and windows, paired inside the same processes", rows, data)
