"""A Numba kernel. The test tells Numba not to put off its frees."""
import gc

import numpy
from numba import cuda

from checkpoint import checkpoint, copied, launched, warmed_up

# numba-cuda still refers to this alias, which NumPy 2.5 dropped.
numpy.row_stack = numpy.vstack

host = numpy.zeros(1 << 20, numpy.float32)


@cuda.jit
def add_one(values):
    values[cuda.grid(1)] += 1


kept = cuda.to_device(host)
add_one[host.size // 256, 256](kept)
cuda.synchronize()
warmed_up()

x = cuda.to_device(host)
for _ in range(45):
    add_one[host.size // 256, 256](x)
kept.copy_to_device(x)
assert kept.copy_to_host()[0] == 45
checkpoint("work", {
    "memory:device": host.nbytes, **launched("*add_one*", 45),
    **copied(host_to_device=host.nbytes, device_to_device=host.nbytes, device_to_host=host.nbytes)})

del x
gc.collect()
checkpoint("freed", {"memory:device": -host.nbytes})
