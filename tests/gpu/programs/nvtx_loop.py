"""A PyTorch loop with NVTX ranges, which goes on until stdin ends: `nvtx_loop.py [ROWS]`."""
import os
import select
import sys
import time

import torch
from torch.cuda import nvtx

model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(4))).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
batch = torch.randn(int(sys.argv[1]) if sys.argv[1:] else 512, 2048).pin_memory()
steps = 0
seconds = 0.0
while steps <= 20 or not select.select([sys.stdin], [], [], 0)[0]:
    began = time.perf_counter()
    nvtx.range_push(f"step {steps}")
    with nvtx.range("forward"):
        loss = model(batch.cuda(non_blocking=True)).square().mean()
    backward = nvtx.range_start("backward")
    loss.backward()
    nvtx.range_end(backward)
    optimizer.step()
    optimizer.zero_grad()
    torch.cuda.synchronize()
    nvtx.range_pop()
    seconds += time.perf_counter() - began
    steps += 1
    if steps == 20:
        print("ready", os.getpid(), flush=True)
print("steps", steps, seconds, flush=True)
