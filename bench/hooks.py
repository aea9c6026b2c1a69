"""What a hook adds to a call, from pairs of batches inside one process."""
from statistics import median

from tests.support import Scrape

from .estimate import Estimate, split
from .stage import Benchmark, Stage, increase
from .variant import BARE, EXACT, LAUNCH_TARGET_NS, LIGHT, SAMPLED
from .worker import Worker

_TRIVIAL_CALLS = ("cuCtxGetDevice", "cuDevicePrimaryCtxGetState")
LAUNCH = "cuLaunchKernel"
_SPACED_LAUNCH = "spaced_launches"
_UPLOAD = "cuMemcpyHtoDAsync"
_TARGETS_NS = {LAUNCH: LAUNCH_TARGET_NS} | {call: {LIGHT: 5.0} for call in _TRIVIAL_CALLS}


def ask_for_pairs(worker: Worker, function: str, threads: int,
                  seconds: float) -> tuple[list[float], list[float]]:
    """For each pair, the nanoseconds that the job's entry point adds, and the driver's own."""
    pairs = worker.ask("pair", function, threads, seconds, work_seconds=seconds)
    if bool(pairs["intercepted"]) != bool(worker.variant.mode):
        raise worker.failure("is intercepted" if worker.variant == BARE else "has no hook")
    return [a - b for a, b in zip(pairs["hooked_ns"], pairs["raw_ns"])], pairs["raw_ns"]


def confirm_rewiring(stage: Stage, worker: Worker) -> None:
    """Calls that kept their hooks on both sides would make the shim look cheap."""
    def around_a_turn() -> tuple[Scrape, Scrape]:
        first = stage.settled_scrape()
        worker.ask("turn", 5, 60)
        return first, stage.settled_scrape()

    # A thread of XLA's calls the driver between steps, so a side holds from scrape to scrape. The
    # shim's comes first, since only functions that have been called by then can be rewired.
    through_shim = around_a_turn()
    worker.ask("wire", "driver")
    past_shim = around_a_turn()
    worker.ask("wire", "shim")
    hooked, raw = (increase(*pair, "cuda_api_calls_total", [worker])
                   for pair in (through_shim, past_shim))
    if raw >= hooked / 100:
        before, after = (scrape.by("cuda_api_calls_total", "function", pid=worker.pid)
                         for scrape in past_shim)
        left = {name: rise for name in after if (rise := after[name] - before.get(name, 0))}
        raise worker.failure(
            f"still sends {raw:.0f} of {hooked:.0f} calls through the shim: {left}")


def typical(differences: list[float]) -> Estimate:
    """Medians shed interrupts, and the windows of `sampled`."""
    return Estimate.mean([median(part) for part in split(differences, 20)])


def run(benchmark: Benchmark, stage: Stage) -> None:
    # Bare pairs an entry point with itself, which shows what the method makes of no difference.
    workers = stage.start(benchmark.among(BARE, LIGHT, SAMPLED, EXACT))
    calls = [*((function, 1, 0.2) for function in _TRIVIAL_CALLS), (LAUNCH, 1, 1.2),
             (LAUNCH, 8, 1), (_SPACED_LAUNCH, 1, 2), (_UPLOAD, 1, 0.5)]
    rows, data = benchmark.report.rows(), {}
    for function, threads, seconds in calls:
        call = function if threads == 1 else f"{function}, {threads} threads"
        targets = _TARGETS_NS.get(function, {})
        for worker in workers:
            variant = worker.variant
            with stage.surviving(variant):
                differences, raw = ask_for_pairs(worker, function, threads,
                                                 seconds * benchmark.scale)
                added = typical(differences)
                data[f"{variant.name} {call}"] = added
                rows.append({
                    "call": call, "variant": variant.name,
                    "driver's, ns": f"{median(raw):.1f}", "added, ns": f"{added:.1f}",
                    "target": f"{targets[variant]:g}" if variant in targets else "",
                    "verdict": added.verdict(targets.get(variant))})
    benchmark.report.table("Hooks alone, paired inside one process", rows, data)
