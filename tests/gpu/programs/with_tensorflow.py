"""Eager TensorFlow, in a memory pool of fixed size."""
import numpy
import tensorflow as tf

from checkpoint import checkpoint, copied, warmed_up

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("GPU")[0],
    [tf.config.LogicalDeviceConfiguration(memory_limit=256)])
host = numpy.ones(1 << 20, numpy.float32)


def work(launches):
    with tf.device("CPU:0"):
        on_host = tf.constant(host)
    with tf.device("GPU:0"):
        x = tf.identity(on_host)
        for _ in range(launches):
            x = tf.negative(x)
    assert x.numpy()[0] == (-1) ** launches


work(2)
warmed_up()

work(35)
checkpoint("work", {
    "launches": 35, "memory:pinned": None,
    **copied(host_to_device=host.nbytes, device_to_host=host.nbytes)})
