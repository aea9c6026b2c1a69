"""A jitted JAX function that fuses into one kernel."""
import jax
import numpy

from checkpoint import Growth, checkpoint, copied, warmed_up

gpu = jax.devices("gpu")[0]
add_one = jax.jit(lambda values: values + 1)
host = numpy.zeros(1 << 20, numpy.float32)
# XLA stages transfers in a pinned pool that it gives no figure for.
STAGING = {"memory:pinned": None}


def work(launches):
    x = jax.device_put(host, gpu)
    for _ in range(launches):
        x = add_one(x).block_until_ready()
    assert numpy.asarray(x)[0] == launches


work(2)
pooled = Growth(lambda: gpu.memory_stats()["pool_bytes"])
warmed_up()

work(30)
checkpoint("work", {
    "launches": 30, "memory:device": pooled(), **STAGING,
    **copied(host_to_device=host.nbytes, device_to_host=host.nbytes)})

large = jax.device_put(numpy.zeros(1 << 28, numpy.uint8), gpu).block_until_ready()
checkpoint("the pool grows", {
    "memory:device": pooled(), **STAGING, **copied(host_to_device=large.nbytes)})
