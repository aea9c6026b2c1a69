"""A CuPy RawKernel, with CuPy's memory pool."""
import cupy
import numpy

from checkpoint import Growth, checkpoint, copied, launched, warmed_up

add_one = cupy.RawKernel(
    'extern "C" __global__ void add_one(float* x) { x[threadIdx.x] += 1; }', "add_one")
pool = cupy.get_default_memory_pool()
host = numpy.zeros(1 << 20, numpy.float32)


def work(launches):
    x, y = cupy.empty(host.shape, host.dtype), cupy.empty(1000, host.dtype)
    x.set(host)
    for _ in range(launches):
        add_one((1,), (32,), (x,))
    y.data.copy_from_device(x.data, y.nbytes)
    assert y.get()[0] == launches


work(1)
pool.free_all_blocks()
pooled = Growth(pool.total_bytes)
warmed_up()

work(60)
checkpoint("work", {
    "memory:device": pooled(), **launched("add_one", 60),
    **copied(host_to_device=host.nbytes, device_to_device=4000, device_to_host=4000)})

pool.free_all_blocks()
checkpoint("pool emptied", {"memory:device": pooled()})
