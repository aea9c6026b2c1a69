"""A plain PyTorch training loop, which knows nothing of cupti-exporter.

    cupti-exporter run -- python examples/train.py
"""
import argparse

import torch
from torch import nn

parser = argparse.ArgumentParser(description="Trains a small transformer to reverse a sequence.")
parser.add_argument("--steps", type=int, default=20_000)
steps = parser.parse_args().steps

TOKENS, LENGTH, WIDTH = 256, 128, 512
embedding = nn.Embedding(TOKENS + LENGTH, WIDTH).cuda()
layer = nn.TransformerEncoderLayer(WIDTH, nhead=8, batch_first=True)
model = nn.Sequential(nn.TransformerEncoder(layer, num_layers=4), nn.Linear(WIDTH, TOKENS)).cuda()
optimizer = torch.optim.AdamW([*embedding.parameters(), *model.parameters()], lr=3e-4)
positions = torch.arange(TOKENS, TOKENS + LENGTH, device="cuda")

for step in range(steps):
    batch = torch.randint(TOKENS, (64, LENGTH)).cuda()
    with torch.autocast("cuda", dtype=torch.bfloat16):
        logits = model(embedding(batch) + embedding(positions))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch.flip(1).flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 100 == 0:
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
