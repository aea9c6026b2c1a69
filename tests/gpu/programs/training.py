"""A PyTorch training loop. Given a path, it saves torch.profiler's trace of the loop there."""
import sys

import torch
from torch import nn

from checkpoint import checkpoint, warmed_up

torch.manual_seed(0)
layers = [layer for _ in range(4) for layer in (nn.Linear(1024, 1024), nn.GELU())]
model = nn.Sequential(*layers, nn.LayerNorm(1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
batch = torch.randn(2048, 1024, device="cuda")


def train(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(batch), batch).backward()
        optimizer.step()
    torch.cuda.synchronize()


train(50)
if len(sys.argv) > 1:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        train(200)
    profile.export_chrome_trace(sys.argv[1])
else:
    warmed_up()
    train(200)
    checkpoint("trained", {}, others_unchanged=False)
