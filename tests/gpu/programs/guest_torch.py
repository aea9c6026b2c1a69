"""torch.profiler: repeated, with a schedule, and with graphs. With `first`, before CUDA starts."""
import sys
from collections import Counter

import torch

from guest_report import report, while_profiling


def work():
    values = torch.ones(1024, device="cuda")
    for _ in range(20):
        values += 1
    torch.cuda._sleep(2_000_000)
    return values.sum().item()


def seen(profile):
    spins = [event.device_time for event in profile.events() if "spin_kernel" in event.name]
    # About a millisecond, which a wrong clock would not give.
    assert all(500 < microseconds < 50_000 for microseconds in spins), spins
    return Counter(event.name for event in profile.events()
                   if event.device_type.name == "CUDA" or event.name.startswith("cu"))


sessions = []
if sys.argv[1:] == ["first"]:
    with torch.profiler.profile() as profile:
        work()
    sessions.append(seen(profile))

counter = torch.zeros(1024, device="cuda")
graph = torch.cuda.CUDAGraph()
counter.add_(1)
with torch.cuda.graph(graph):
    for _ in range(10):
        counter.add_(1)
for repeat in range(3):
    work()
    graph.replay()
    torch.cuda.synchronize()
    with torch.profiler.profile() as profile:
        if repeat == 0:
            while_profiling()
        graph.replay()
        work()
    sessions.append(seen(profile))

schedule = torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=2)
with torch.profiler.profile(
        schedule=schedule, on_trace_ready=lambda done: sessions.append(seen(done))) as profile:
    for _ in range(8):
        graph.replay()
        work()
        profile.step()
report({"sessions": sessions, "result": counter.sum().item()}, work)
