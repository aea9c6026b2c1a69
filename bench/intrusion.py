"""Whether the default mode changes what a job overlaps, or what it measures."""
from statistics import fmean, median
from typing import Callable

from .estimate import Estimate, met_if, percentile
from .stage import Benchmark, Stage
from .variant import BARE, EXACT, SAMPLED, Variant
from .worker import Worker

_ONE_QUEUE = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
_ROUNDS = 500
_KERNEL_SECONDS = 2e-3
_TORCH_STEPS = 240
_TORCH_PROCESSES_AT_ONCE = 16
# Few enough that the shim times each launch, as it does at a job's start.
_OWN_LAUNCHES = 100
_OWN_PROCESSES = 8


def _started(stage: Stage, variants: list[Variant], variables: dict[str, str],
             torch: bool = False) -> list[Worker]:
    workers = [stage.spawn(variant, torch, variables) for variant in variants]
    for worker in workers:
        worker.receive()
    return workers


def _seconds_row(name: str, truth: float, sampled: list[float]) -> dict[str, str]:
    """From the process that is furthest off."""
    error = max((100 * (each / truth - 1) for each in sampled), key=abs)
    return {"of": f"{name[:52]} at worst, s", "expected": f"{truth:.4g}",
            "sampled, %": f"{error:+.2f}", "target": "5", "verdict": met_if(abs(error) <= 5)}


def _slowdown_row(name: str, bare: list[float], sampled: list[float]) -> dict[str, str]:
    """From the mean step of each pair of processes."""
    change = Estimate.paired(sampled, bare) * (100 / fmean(bare))
    return {"of": name, "expected": f"{fmean(bare) / 1e6:.4g}", "sampled, %": f"{change:.2f}",
            "target": "1", "verdict": change.verdict(1)}


def _kernel_seconds(stage: Stage, worker: Worker) -> dict[str, float]:
    return stage.settled_scrape().by("cuda_kernel_seconds_total", "kernel", pid=worker.pid)


def _in_pairs(stage: Stage, pairs: int, variables: dict[str, str], job: Callable[[Worker], float],
              torch: bool = False) -> tuple[dict[Variant, list[float]], list[dict[str, float]]]:
    """Each process's mean step, and each sampled one's seconds by kernel.

    Each pair is fresh, since the shim times the most at a job's start, and since identical
    processes differ by as much as the target.
    """
    order = [variant for pair in range(pairs)
             for variant in ((SAMPLED, BARE) if pair % 2 else (BARE, SAMPLED))]
    at_once = _TORCH_PROCESSES_AT_ONCE if torch else 2
    steps: dict[Variant, list[float]] = {BARE: [], SAMPLED: []}
    seconds = []
    for first in range(0, len(order), at_once):
        for worker in _started(stage, order[first:first + at_once], variables, torch):
            steps[worker.variant].append(job(worker))
            worker.finish()
            if worker.variant == SAMPLED:
                seconds.append(_kernel_seconds(stage, worker))
    return steps, seconds


def _side_by_side_rows(stage: Stage, title: str, streams: int, pairs: int) -> list[dict[str, str]]:
    steps, seconds = _in_pairs(
        stage, pairs, _ONE_QUEUE if streams == 2 else {},
        lambda worker: fmean(worker.ask("side_by_side", streams, _ROUNDS)["step_ns"]))
    return [_slowdown_row(f"{title}, {streams} streams: a round, ms", *steps.values()),
            _seconds_row("its kernels", streams * _ROUNDS * _KERNEL_SECONDS,
                         [each.get("spin_a", 0) for each in seconds])]


def _two_streams(worker: Worker) -> float:
    worker.ask("load", 0, "two_streams")
    return fmean(worker.ask("turn", _TORCH_STEPS, 60)["step_ns"])


def _torch_rows(stage: Stage, pairs: int) -> list[dict[str, str]]:
    [exact] = _started(stage, [EXACT], _ONE_QUEUE, torch=True)
    _two_streams(exact)
    exact.finish()
    truth = _kernel_seconds(stage, exact)
    steps, seconds = _in_pairs(stage, pairs, _ONE_QUEUE, _two_streams, torch=True)
    return [_slowdown_row("PyTorch, one queue, 2 streams: a step, ms", *steps.values()),
            *(_seconds_row(name, truth[name], [each.get(name, 0) for each in seconds])
              for name in sorted(truth, key=lambda name: -truth[name])[:3])]


def run_shared_queues(benchmark: Benchmark, stage: Stage) -> None:
    pairs = max(int(8 * benchmark.scale), 2)
    benchmark.report.table("Streams that share queues", [
        *_side_by_side_rows(stage, "One queue", 2, pairs),
        *_side_by_side_rows(stage, "Eight queues", 14, pairs), *_torch_rows(stage, 2 * pairs)])


def _own_row(name: str, bare: list[float], sampled: list[float]) -> dict[str, str]:
    """From one figure for each process, or set of them."""
    base = Estimate.mean(bare)
    change = (Estimate.mean(sampled) - base) * (100 / base.value)
    return {"of": name, "bare, µs": f"{base.value / 1e3:.2f}", "sampled, %": f"{change:.2f}",
            "target": "2", "verdict": change.verdict(2)}


def _count_uncertain(stage: Stage, sampled: list[Worker]) -> int:
    """Few launches behind a job's own events are timed, so a process may keep no sample.

    Its readings still count, since it did time them. The others must have GPU times.
    """
    scrape = stage.settled_scrape()
    others = [worker for worker in sampled if not scrape.select(
        "cupti_exporter_source_state", pid=worker.pid, reason="samples_too_uncertain")]
    for worker in others:
        stage.confirm(worker, scrape)
    return len(sampled) - len(others)


def _own_figures(stage: Stage, busy: int,
                 spans: dict[str, int]) -> tuple[dict[str, list[float]], int]:
    """From one set of fresh processes: for each figure, the middle bare and sampled process.

    With them comes the number of processes that kept no sample.
    """
    workers = _started(stage, [BARE, SAMPLED] * _OWN_PROCESSES, {})
    figures = {}
    for span, launches in spans.items():
        readings = [worker.ask("own_timings", launches, busy)["step_ns"] for worker in workers]
        # Of 100 readings, the 99th percentile is the second largest.
        for figure, share in (("median", 0.5), ("99th percentile", 0.985)):
            values = [percentile(each, share) for each in readings]
            figures[f"{span} {launches}: {figure}"] = [median(values[::2]), median(values[1::2])]
        if span == "first":
            for figure, values in (
                    ("the very first", [each[0] for each in readings]),
                    ("99th percentile of the rest", [sorted(each[1:])[-2] for each in readings])):
                figures[f"{span} {launches}: {figure}"] = [median(values[::2]),
                                                           median(values[1::2])]
    for worker in workers:
        worker.finish()
    return figures, _count_uncertain(stage, workers[1::2])


def run_own_timings(benchmark: Benchmark, stage: Stage) -> None:
    def report(title: str, rows: list[dict[str, str]], uncertain: int, sets: int) -> None:
        benchmark.report.table(f"What a job reads between its own events, {title} ({uncertain} of "
                               f"{sets * _OWN_PROCESSES} processes kept no sample)", rows)

    spans = {"first": _OWN_LAUNCHES, "next": 10 * _OWN_LAUNCHES}
    # On an idle stream the readings hold the host's jitter.
    for title, busy, count in (("behind other work", 1, 3), ("on an idle stream", 0, 8)):
        sets, uncertain = zip(*(_own_figures(stage, busy, spans)
                                for _ in range(max(int(count * benchmark.scale), 2))))
        report(title, [_own_row(name, [each[name][0] for each in sets],
                                [each[name][1] for each in sets]) for name in sets[0]],
               sum(uncertain), len(sets))

    workers = _started(stage, [BARE, SAMPLED] * _OWN_PROCESSES, {}, torch=True)
    medians = [median(worker.ask("do_bench")["step_ns"]) for worker in workers]
    report("under Triton's do_bench", [_own_row("median", medians[::2], medians[1::2])],
           _count_uncertain(stage, workers[1::2]), 1)
