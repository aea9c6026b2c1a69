"""Profiles itself three times, and prints how many kernels torch.profiler saw each time."""
import torch

values = torch.ones(1024, device="cuda")
seen = []
for _ in range(3):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(100):
            values += 1
        torch.cuda.synchronize()
    seen.append(sum(event.device_type.name == "CUDA" for event in profile.events()))
# Timing resumes after the profiler. These kernels are long enough to outlast their launch calls.
large = torch.ones(1 << 26, device="cuda")
for _ in range(100):
    torch.nn.functional.silu(large, inplace=True)
    torch.cuda.synchronize()
print(seen)
