"""Two sessions of jax.profiler."""
import tempfile
from collections import Counter
from pathlib import Path

import jax

from guest_report import report, while_profiling

step = jax.jit(lambda values: jax.numpy.sin(values) + 1)


def work():
    values = start
    for _ in range(20):
        values = step(values)
    return values.block_until_ready()


start = jax.numpy.ones(1024)
sessions = []
for repeat in range(2):
    work()
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            if repeat == 0:
                while_profiling()
            work()
        (path,) = Path(folder).rglob("*.xplane.pb")
        planes = jax.profiler.ProfileData.from_file(str(path)).planes
        sessions.append(Counter(
            event.name for plane in planes if "GPU" in plane.name
            for line in plane.lines if "Stream" in line.name for event in line.events))
report({"sessions": sessions, "result": float(work()[0])}, work)
