"""A Triton kernel on PyTorch's tensors."""
import torch
import triton
import triton.language as tl

from checkpoint import Growth, checkpoint, copied, launched, warmed_up

SIZE = 1 << 16


@triton.jit
def add_one(values, BLOCK: tl.constexpr):
    places = values + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(places, tl.load(places) + 1)


add_one[(SIZE // 256,)](torch.zeros(SIZE, device="cuda"), BLOCK=256)
torch.cuda.synchronize()
reserved = Growth(torch.cuda.memory_reserved)
warmed_up()

x = torch.zeros(256 * SIZE).cuda()
for _ in range(50):
    add_one[(SIZE // 256,)](x, BLOCK=256)
assert x[:SIZE].cpu().eq(50).all()
checkpoint("work", {
    "memory:device": reserved(), **launched("add_one", 50),
    **copied(host_to_device=x.nbytes, device_to_host=4 * SIZE)})
