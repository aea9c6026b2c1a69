"""What reading Python's frames adds to each Python load."""
import time

from .estimate import met_if
from .overhead import TORCH_LOADS
from .stage import Benchmark, Stage, increase
from .variant import SAMPLED

_SECONDS = 8
_TARGET_PERCENT = 0.2
_TARGET_MIB = 8


def run(benchmark: Benchmark, stage: Stage) -> None:
    loads = [load.name for load in TORCH_LOADS if load.name in benchmark.loads]
    if not loads:
        return
    # Each load has its own pair, since a process that has trained is never taken for a server.
    pairs = [[stage.spawn(SAMPLED, True, python_sites=on) for on in ("true", "false")]
             for _ in loads]
    for worker in stage.workers:
        worker.receive()
    rows = benchmark.report.rows()
    for load, (reading, blind) in zip(loads, pairs):
        for worker in blind, reading:
            worker.ask("load", 0, load)
            worker.run_for(2)
        before, reader_before = stage.settled_scrape(), reading.reader_cpu_seconds()
        began = time.monotonic()
        worked = sum(reading.run_for(_SECONDS * benchmark.scale)) / 1e9
        reader = (reading.reader_cpu_seconds() - reader_before) / (time.monotonic() - began)
        after = stage.settled_scrape()
        if not increase(before, after, "cuda_site_gpu_seconds_total", [reading]):
            raise reading.failure("has no sites")
        early, late = (scrape.total("cupti_exporter_job_delay_seconds_total", pid=reading.pid,
                                    reason="site") or 0 for scrape in (before, after))
        percent = 100 * (late - early) / worked
        added_mib = reading.memory_mib("RssAnon") - blind.memory_mib("RssAnon")
        rows.append({"load": load, "of the job's threads, %": f"{percent:.3f}",
                     "of another core, %": f"{100 * reader:.3f}", "memory, MiB": f"{added_mib:.1f}",
                     "verdict": met_if(percent <= _TARGET_PERCENT and added_mib <= _TARGET_MIB)})
    benchmark.report.table(f"Python lines, against {_TARGET_PERCENT}% and {_TARGET_MIB} MiB", rows)
