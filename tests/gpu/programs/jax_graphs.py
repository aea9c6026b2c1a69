"""jax_graphs.py SECONDS: trains three models in turn, again and again from the same starts.

It fails if a result ever differs by a bit from the first one for its start.
"""
import itertools
import sys
import time

import jax
import jax.numpy as jnp
import numpy
import optax

keys = (jax.random.key(number) for number in itertools.count())


def normal(*shape):
    return jax.random.normal(next(keys), shape, jnp.bfloat16) / 32


def mlp(weights, values):
    for weight in weights:
        values = jax.nn.gelu(values @ weight)
    return values


def transformer(weights, values):
    for (qkv, up, down), by in zip(weights, ("cudnn", "xla", "xla")):
        heads = (jax.nn.standardize(values) @ qkv).reshape(8, 512, 3, 16, 64)
        attended = jax.nn.dot_product_attention(*jnp.unstack(heads, axis=2), is_causal=True,
                                                implementation=by)
        values += attended.reshape(values.shape)
        values += jax.nn.gelu(jax.nn.standardize(values) @ up) @ down
    return values


def scanned(weights, values):
    return jax.lax.scan(lambda x, layer: (mlp(layer, x) + x, None), values, weights)[0]


def trainer(model, weights, *shape):
    optimizer = optax.adam(1e-3)
    batches = [normal(*shape), normal(*shape)]

    def step(state, batch):
        gradients = jax.grad(lambda each: (model(each, batch) ** 2).mean())(state[0])
        updates, moments = optimizer.update(gradients, state[1])
        return optax.apply_updates(state[0], updates), moments

    # With donation, a kernel that ran twice would update the weights twice.
    compiled = jax.jit(step, donate_argnums=0)
    start = jax.jit(lambda each: (jax.tree.map(jnp.copy, each), optimizer.init(each)))
    digest = jax.jit(lambda state: jnp.stack([
        leaf.view(jnp.uint16).sum(dtype=jnp.uint32) for leaf in jax.tree.leaves(state[0])]))

    def train(which):
        state = start(weights)
        for _ in range(3):
            state = compiled(state, batches[which])
        return numpy.asarray(digest(state)).tolist()

    return train


trainers = [
    trainer(mlp, [normal(4096, 4096) for _ in range(4)], 4096, 4096),
    trainer(transformer, [(normal(1024, 3072), normal(1024, 4096), normal(4096, 1024))
                          for _ in range(3)], 8, 512, 1024),
    trainer(scanned, [normal(4, 2048, 2048), normal(4, 2048, 2048)], 8192, 2048)]
cases = list(itertools.product(trainers, (0, 1)))
firsts = [train(which) for train, which in cases]
assert len({tuple(first) for first in firsts}) == len(cases)
rounds, end = 0, time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    assert [train(which) for train, which in cases] == firsts, rounds
    rounds += 1
