"""Training steps in one process, in turn through the job's entry points and the driver's own."""
import random
import time
from typing import Callable

from .rewiring import Wiring


def pair(seconds: float, one_step: Callable[[], int]) -> dict[str, object]:
    """The answer has the form of native/paired_calls.h."""
    wiring = Wiring()
    steps: dict[bool, list[int]] = {True: [], False: []}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        # At random, since Python collects its garbage every so many steps.
        for hooks in random.sample(list(steps), 2):
            wiring.choose(hooks)
            steps[hooks].append(one_step())
    wiring.choose(hooks=True)
    return {"intercepted": wiring.intercepted, "hooked_ns": steps[True], "raw_ns": steps[False]}
