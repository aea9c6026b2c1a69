"""PyCUDA, which links the driver directly and does nothing unasked."""
import numpy
from pycuda import driver
from pycuda.compiler import SourceModule

from checkpoint import checkpoint, copied, launched

driver.init()
context = driver.Device(0).make_context()
module = SourceModule("__global__ void add_one(float* x) { x[threadIdx.x] += 1; }")
add_one = module.get_function("add_one")
host = driver.pagelocked_zeros(100_000, numpy.float32)
x, y = driver.mem_alloc(host.nbytes), driver.mem_alloc(4000)
checkpoint("start", {
    "contexts": 1, "memory:device": host.nbytes + 4000, "memory:pinned": host.nbytes})

driver.memcpy_htod(x, host)
for _ in range(25):
    add_one(x, block=(32, 1, 1), grid=(1, 1))
driver.memcpy_dtod(y, x, 4000)
driver.memcpy_dtoh(host[:500], y)
assert host[0] == 25
x.free()
checkpoint("work", {
    "memory:device": -host.nbytes, **launched("add_one", 25),
    **copied(host_to_device=host.nbytes, device_to_device=4000, device_to_host=2000)})
context.pop()
