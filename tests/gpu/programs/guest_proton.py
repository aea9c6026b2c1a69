"""Two sessions of Triton's Proton, which finalises CUPTI after each, beside an older graph."""
import json
import tempfile
from collections import Counter
from pathlib import Path

import torch
import triton.profiler as proton

from guest_report import report, while_profiling

values = torch.zeros(1024, device="cuda")
graph = torch.cuda.CUDAGraph()


def work():
    for _ in range(20):
        values.add_(1)
    torch.cuda.synchronize()


def kernels(node):
    own = Counter({node["frame"]["name"]: node["metrics"].get("count", 0)})
    return sum(map(kernels, node["children"]), +own)


work()
with torch.cuda.graph(graph):
    for _ in range(10):
        values.add_(1)
sessions = []
for repeat in range(2):
    graph.replay()
    work()
    with tempfile.TemporaryDirectory() as folder:
        proton.start(f"{folder}/profile")
        if repeat == 0:
            while_profiling()
        work()
        proton.finalize()
        sessions.append(kernels(json.loads(Path(folder, "profile.hatchet").read_text())[0]))
graph.replay()
report({"sessions": sessions, "result": values.sum().item()}, work)
