"""What a hook adds to a call, from pairs of batches inside one process."""
from statistics import median

from .estimate import Estimate, split
from .stage import Benchmark, Stage
from .variant import BARE, EXACT, LAUNCH_TARGET_NS, LIGHT, SAMPLED
from .worker import Worker

TRIVIAL_CALLS = ("cuCtxGetDevice", "cuDevicePrimaryCtxGetState")
LAUNCH = "cuLaunchKernel"
SPACED_LAUNCH = "spaced_launches"
_UPLOAD = "cuMemcpyHtoDAsync"
_TARGETS_NS = {LAUNCH: LAUNCH_TARGET_NS} | {call: {LIGHT: 5.0} for call in TRIVIAL_CALLS}


def ask_for_pairs(worker: Worker, function: str, threads: int,
                  seconds: float) -> tuple[list[float], list[float]]:
    """For each pair, the nanoseconds that the job's entry point adds, and the driver's own."""
    pairs = worker.ask("pair", function, threads, seconds, work_seconds=seconds)
    if bool(pairs["intercepted"]) != bool(worker.variant.mode):
        raise worker.failure("is intercepted" if worker.variant == BARE else "has no hook")
    return [a - b for a, b in zip(pairs["hooked_ns"], pairs["raw_ns"])], pairs["raw_ns"]


def run(benchmark: Benchmark, stage: Stage) -> None:
    # Bare pairs an entry point with itself, which shows what the method makes of no difference.
    workers = stage.start(benchmark.among(BARE, LIGHT, SAMPLED, EXACT))
    calls = [*((function, 1, 0.2) for function in TRIVIAL_CALLS), (LAUNCH, 1, 1.2), (LAUNCH, 8, 1),
             (SPACED_LAUNCH, 1, 2), (_UPLOAD, 1, 0.5)]
    rows, data = [], {}
    for function, threads, seconds in calls:
        call = function if threads == 1 else f"{function}, {threads} threads"
        targets = _TARGETS_NS.get(function, {})
        for worker in workers:
            variant = worker.variant
            with stage.surviving(variant):
                differences, raw = ask_for_pairs(worker, function, threads,
                                                 seconds * benchmark.scale)
                # Medians shed interrupts and window edges; the windows section measures those.
                added = Estimate.mean([median(part) for part in split(differences, 20)])
                benchmark.hook_ns[variant, call] = data[f"{variant.name} {call}"] = added
                rows.append({
                    "call": call, "variant": variant.name,
                    "driver's, ns": f"{median(raw):.1f}", "added, ns": f"{added:.1f}",
                    "target": f"{targets[variant]:g}" if variant in targets else "",
                    "verdict": added.verdict(targets.get(variant))})
    benchmark.report.table("Hooks alone, paired inside one process", rows, data)
