"""Runs the load named on each line of input until the next, and prints its bytes a second."""
import select
import sys
import time

import torch

matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
source, target = torch.zeros(2, 2**28, device="cuda")
pinned = torch.zeros(2**26, pin_memory=True)
LOADS = {
    "spin": (lambda: torch.cuda._sleep(2_000_000), 0),
    "product": (lambda: matrix @ matrix, 0),
    "copy": (lambda: torch.neg(source, out=target), 2 * source.nbytes),
    "upload": (lambda: source[:2**26].copy_(pinned, non_blocking=True), pinned.nbytes),
    "download": (lambda: pinned.copy_(source[:2**26], non_blocking=True), pinned.nbytes),
}
for load, _ in LOADS.values():
    load()
torch.cuda.synchronize()
print("ready", flush=True)

while name := sys.stdin.readline().strip():
    load, size = LOADS[name]
    began, runs = time.monotonic(), 0
    while not select.select([sys.stdin], [], [], 0)[0]:
        for _ in range(20):
            load()
        torch.cuda.synchronize()
        runs += 20
    print(f"{name} moved {runs * size / (time.monotonic() - began):.0f}", flush=True)
