"""Many millions of launches and graph nodes: nothing of the shim's may grow."""
import time
from dataclasses import dataclass
from typing import Sequence

from .estimate import MISSED, met_if, split
from .stage import Benchmark, Stage, own_view
from .variant import EXACT, SAMPLED
from .worker import Worker

_LOADS = {"launches": "launch_loop 8", "graph nodes": "graph"}

# The second and last quarters are compared. These allow for allocators that grow in steps, and
# for CPU time being counted in ticks.
_HOST_SLACK_MIB = 2
_GPU_SLACK_MIB = 4
_CPU_FACTOR = 1.25
_CPU_SLACK_SECONDS = 0.03


@dataclass(frozen=True)
class Reading:
    seconds: float
    launches: int
    host_mib: float
    gpu_mib: float  # Of the whole GPU, so each job has it alone.
    timer_seconds: float


def _soak(benchmark: Benchmark, worker: Worker, launches_per_step: int) -> list[Reading]:
    began, launches, readings = time.monotonic(), 0, list[Reading]()
    steps = max(1, benchmark.soak_launches // launches_per_step // 100)
    while launches < benchmark.soak_launches and time.monotonic() - began < benchmark.soak_seconds:
        launches += launches_per_step * len(worker.ask("turn", steps, 2)["step_ns"])
        readings.append(Reading(time.monotonic() - began, launches, worker.memory_mib(),
                                worker.ask("gpu_memory")["used_bytes"] / 2**20,
                                worker.timer_cpu_seconds()))
    return readings


def _spent(readings: Sequence[Reading]) -> tuple[float, float]:
    first, last = readings[0], readings[-1]
    return last.timer_seconds - first.timer_seconds, last.seconds - first.seconds


def _flatness(readings: list[Reading]) -> dict[str, str]:
    if len(readings) < 8:
        return {"flat": "unresolved: too short"}
    _, early, _, late = split(readings, 4)
    host = [max(reading.host_mib for reading in part) for part in (early, late)]
    gpu = [max(reading.gpu_mib for reading in part) for part in (early, late)]
    (early_cpu, early_seconds), (late_cpu, late_seconds) = _spent(early), _spent(late)
    pace = late_seconds / early_seconds
    flat = (host[1] - host[0] <= _HOST_SLACK_MIB and gpu[1] - gpu[0] <= _GPU_SLACK_MIB and
            late_cpu <= _CPU_FACTOR * pace * early_cpu + _CPU_SLACK_SECONDS)
    # Memory that another program gave back would hide a leak.
    disturbed = flat and gpu[0] - gpu[1] > _GPU_SLACK_MIB
    return {"RSS, MiB": f"{host[0]:.1f} → {host[1]:.1f}",
            "GPU, MiB": f"{gpu[0]:.0f} → {gpu[1]:.0f}",
            "timer, ms/s": f"{1e3 * early_cpu / early_seconds:.1f} → "
                           f"{1e3 * late_cpu / late_seconds:.1f}",
            "flat": "unresolved: the GPU was shared" if disturbed else met_if(flat)}


def run(benchmark: Benchmark, stage: Stage) -> None:
    rows, data = benchmark.report.rows(), {}
    for variant in benchmark.among(SAMPLED, EXACT):
        for title, load in _LOADS.items():
            with stage.surviving(variant):
                worker = stage.spawn(variant)
                earlier = worker.receive()["launches"]
                size = worker.ask("load", 0, load)["launches_per_step"]
                job = f"{title}, {variant.name}"
                readings = data[job] = _soak(benchmark, worker, size)
                final = stage.settled_scrape()
                stage.confirm(worker, final)
                worker.finish()

                last = readings[-1]
                counted = final.total("cuda_kernel_launches_total", pid=worker.pid) or 0
                miscount = round(counted) - earlier - last.launches
                cut = "" if last.launches >= benchmark.soak_launches else " (out of time)"
                rows.append({"job": job,
                             "ran": f"{last.launches / 1e6:.1f} M in {last.seconds:.0f} s{cut}",
                             **_flatness(readings),
                             "count": f"{MISSED} by {miscount:+}" if miscount else "exact",
                             "shim's view": own_view(final, worker)})
    benchmark.report.table("Soak: second quarter → last quarter", rows, data)
