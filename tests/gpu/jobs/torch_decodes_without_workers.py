"""Trains an image classifier whose loader decodes JPEGs in the main process.

Expect: input_starved
Source: https://github.com/runa91/barc_release/issues/9
"""
import io
import math
import time

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Photos(Dataset):
    def __init__(self):
        rng = np.random.default_rng(0)
        self.files = []
        for _ in range(16):
            pixels = rng.integers(256, size=(96, 128, 3), dtype=np.uint8)
            buffer = io.BytesIO()
            Image.fromarray(pixels).resize((640, 480)).save(buffer, format="JPEG", quality=90)
            self.files.append(buffer.getvalue())

    def __len__(self):
        return 65536

    def __getitem__(self, index):
        file = io.BytesIO(self.files[index % len(self.files)])
        image = Image.open(file).convert("RGB").resize((256, 256))  # planted
        return torch.from_numpy(np.array(image)), index % 64


def main():
    loader = DataLoader(Photos(), batch_size=64, shuffle=True, num_workers=0, pin_memory=True)
    with torch.device("cuda"):
        model = nn.Sequential(
            nn.Conv2d(3, 256, 4, stride=4), nn.ReLU(),
            nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(),
            nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(),
            nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(),
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 64),
        ).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    steps, deadline, data_time, step_end = 0, math.inf, 0.0, time.perf_counter()
    for images, labels in loader:
        data_time += time.perf_counter() - step_end
        images = images.cuda(non_blocking=True).permute(0, 3, 1, 2) / 255
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = F.cross_entropy(model(images), labels.cuda(non_blocking=True))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        steps += 1
        print(f"step {steps} loss {loss.item():.4f}")
        if steps == 1:
            deadline = time.monotonic() + 7
        if time.monotonic() > deadline:
            break
        step_end = time.perf_counter()
    print(f"TRUTH {data_time:.3f}")
    print("STEPS", steps)


if __name__ == "__main__":
    main()
