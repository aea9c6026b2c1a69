"""Decoding steps in one process, in turn through the job's entry points and the driver's own."""
import ctypes
import time
from statistics import fmean
from typing import Callable, Sequence

import torch

from .rewiring import entry_points
from .torch_loads import Decoding, Step

# Several of the governor's ticks, so that it sees the load's true rate.
_STEPS_IN_A_TURN = 200
_CALLS = ("cuGraphLaunch", "cuMemcpyDtoHAsync_v2", "cuStreamSynchronize")


def _step(addresses: Sequence[int], decoding: Decoding, token: torch.Tensor) -> Step:
    """What `replay` and `item` ask of the driver."""
    arguments = ((decoding.graph.raw_cuda_graph_exec(), 0),
                 (token.data_ptr(), decoding.token.data_ptr(), token.nbytes, 0), (0,))
    calls = [(ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * len(words))(address), words)
             for address, words in zip(addresses, arguments)]

    def step() -> None:
        for call, words in calls:
            if error := call(*words):
                raise RuntimeError(f"the driver returned error {error}")

    return step


def pair(decoding: Decoding, seconds: float,
         turn: Callable[[Step, int], list[int]]) -> dict[str, object]:
    """The answer has the form of native/paired_calls.h, with the mean step of each turn."""
    hooked, raw = zip(*entry_points(_CALLS))
    token = torch.zeros(1, dtype=torch.long, pin_memory=True)
    steps = {"hooked_ns": _step(hooked, decoding, token), "raw_ns": _step(raw, decoding, token)}
    means: dict[str, list[float]] = {side: [] for side in steps}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for side in ("hooked_ns", "raw_ns", "raw_ns", "hooked_ns"):
            means[side].append(fmean(turn(steps[side], _STEPS_IN_A_TURN)))
    return {"intercepted": all(ours != theirs for ours, theirs in zip(hooked, raw)), **means}
