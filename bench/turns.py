"""Runs one load under every variant, in short turns in random order, one variant at a time."""
import random
import time
from dataclasses import dataclass, field
from statistics import fmean

from .estimate import Estimate
from .stage import Stage
from .variant import BARE, SAMPLED, Variant
from .worker import Worker

_WARM_UP_SECONDS = 2  # Long enough for the governor to have seen the load.
# Everything is compared with bare, and only some of sampled's turns meet a window.
_TURNS_PER_ROUND = {BARE: 2, SAMPLED: 2}


@dataclass(frozen=True)
class Load:
    name: str
    title: str
    request: str
    steps: int  # In a turn.
    seconds: float  # For all variants together, with one cast.
    lead_in: int = 0  # Further steps at the start of a turn, which pay for the change of process.
    processes: int = 1  # Of each variant. They take turns, unless they are ranks.
    ranks: bool = False
    casts: int = 1  # How often it is measured, each time with fresh processes.
    per_launch: bool = False  # Judged in nanoseconds a launch, not in percent.
    launch_bound: bool = False  # It is judged by its parts, and has a higher target.
    tail: bool = False  # Its slowest steps matter.


@dataclass
class Timings:
    """One variant's steps, in nanoseconds."""

    launches_per_step: int | None = None
    by_round: list[list[float]] = field(default_factory=list)
    by_process: dict[int, list[float]] = field(default_factory=dict)
    cast_means: list[float] = field(default_factory=list)

    @property
    def round_means(self) -> list[float]:
        return [fmean(steps) for steps in self.by_round]

    @property
    def mean(self) -> float:
        return fmean(self.round_means)

    def beyond(self, other: "Timings") -> Estimate:
        """By means, as a median would hide the windows. The margin is the wider of those between
        rounds and, given several, between casts or processes."""
        added = Estimate.paired(self.round_means, other.round_means)
        if len(self.cast_means) > 1:
            between_casts = Estimate.paired(self.cast_means, other.cast_means)
            return Estimate(added.value, max(added.margin, between_casts.margin))
        if min(len(self.by_process), len(other.by_process)) == 1:
            return added
        ours, theirs = (Estimate.mean([fmean(steps) for steps in side.by_process.values()])
                        for side in (self, other))
        return Estimate(added.value, max(added.margin, (ours - theirs).margin))


def turn(team: list[Worker], load: Load, verb: str = "turn") -> list[float]:
    for worker in team:
        worker.send(verb, load.lead_in + load.steps, 60)
    # The barrier gives all ranks the same steps.
    return list([worker.receive() for worker in team][0]["step_ns"][load.lead_in:])


def send_load(stage: Stage, workers: list[Worker], load: Load) -> None:
    """To those of one variant. Each answers once it has set the load up."""
    barrier = stage.folder / f"barrier{workers[0].pid}"
    barrier.write_bytes(bytes(8))
    for rank, worker in enumerate(workers):
        worker.send("load", rank if load.ranks else 0,
                    load.request.format(barrier=barrier, ranks=load.processes))


def _rounds(stage: Stage, load: Load, seconds: float, timings: dict[Variant, Timings]) -> None:
    end, done = time.monotonic() + seconds, 0
    while done < 3 or time.monotonic() < end:
        order = []
        for variant, measured in timings.items():
            measured.by_round.append([])
            workers = stage.of(variant)[:load.processes]
            teams = [workers] if load.ranks and workers else [[worker] for worker in workers]
            order += teams * _TURNS_PER_ROUND.get(variant, 1)
        random.shuffle(order)
        for team in order:
            variant = team[0].variant
            with stage.surviving(variant):
                steps = turn(team, load)
                timings[variant].by_round[-1] += steps
                timings[variant].by_process.setdefault(team[0].pid, []).extend(steps)
        done += 1


def prepare(stage: Stage, load: Load) -> dict[Variant, Timings]:
    """Sets the load up in all workers at once, and warms it up. Returns empty timings."""
    variants = list(dict.fromkeys(worker.variant for worker in stage.workers))
    for variant in variants:
        with stage.surviving(variant):
            send_load(stage, stage.of(variant)[:load.processes], load)
    timings = {}
    for variant in variants:
        with stage.surviving(variant):
            for worker in stage.of(variant)[:load.processes]:
                timings[variant] = Timings(worker.receive().get("launches_per_step"))
    _rounds(stage, load, _WARM_UP_SECONDS, {variant: Timings() for variant in timings})
    return timings


def measure(stage: Stage, load: Load, scale: float, timings: dict[Variant, Timings]) -> None:
    earlier = len(timings[BARE].by_round)
    _rounds(stage, load, load.seconds * scale, timings)
    for variant, measured in timings.items():
        if stage.of(variant):
            measured.cast_means.append(fmean(measured.round_means[earlier:]))
