"""Uses NVML as a job's logger does, after CUDA has started, and again after shutting it down."""
import time

import pynvml
import torch

torch.ones(1, device="cuda").item()
for _ in range(3):
    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    assert pynvml.nvmlDeviceGetMemoryInfo(gpu).used > 0
    pynvml.nvmlShutdown()
    time.sleep(0.3)
