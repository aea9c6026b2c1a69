"""The benchmark's PyTorch worker: `torch_worker CORE [--profile]`. worker.py lists the requests."""
import gc
import json
import os
import sys
import time

import torch

from . import paired_decoding, paired_training
from .rewiring import SIDES, Wiring
from .torch_loads import LOADS, Burst, Decoding, Step


def turn(step: Step, core: int, most_steps: int, most_seconds: float) -> list[int]:
    # Pinned only for the turn, so that threads which libraries start keep every core.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {core})
    steps: list[int] = []
    end = time.monotonic() + most_seconds
    while len(steps) < most_steps and time.monotonic() < end:
        if isinstance(step, Burst):
            time.sleep(step.rest_seconds)
        start = time.perf_counter_ns()
        step()
        steps.append(time.perf_counter_ns() - start)
    os.sched_setaffinity(0, cores)
    return steps


def pair(step: Step, core: int, seconds: float) -> dict[str, object]:
    if isinstance(step, Decoding):
        return paired_decoding.pair(step, seconds, lambda each, steps: turn(each, core, steps, 60))
    return paired_training.pair(seconds, lambda: turn(step, core, 1, 60)[0])


def floor(step: Step, core: int, seconds: float) -> dict[str, list[float]]:
    return paired_training.in_turn(Wiring(), SIDES, seconds, lambda: turn(step, core, 1, 60)[0])


def do_bench() -> list[float]:
    from triton import testing  # Only this request needs Triton.
    values = torch.zeros(6 << 20, device="cuda")
    return [1e6 * each for each in testing.do_bench(lambda: values.add_(1), return_mode="all")]


def load(name: str) -> Step:
    torch.manual_seed(0)
    step = LOADS[name]()
    for _ in range(3):
        step()
    # A full collection takes as long as many steps, and would land on one variant by chance.
    gc.collect()
    gc.freeze()
    return step


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Libraries may print.
    core = int(sys.argv[1])
    # The backward pass then launches from the pinned thread too.
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cuda.enable_cudnn_sdp(False)  # It compiles for seconds at first use.
    torch.ones(1, device="cuda").item()
    if "--profile" in sys.argv:
        profiler = torch.profiler.profile()
        profiler.start()
    print("{}", file=answers)

    step, wiring = None, None
    for line in sys.stdin:
        verb, *words = line.split()
        if verb == "load":
            step, wiring = load(words[1]), None
            print("{}", file=answers)
        elif verb == "turn" and step:
            steps = turn(step, core, int(words[0]), float(words[1]))
            print(json.dumps({"step_ns": steps}), file=answers)
        elif verb == "wire":
            wiring = wiring or Wiring()
            wiring.choose(words[0])
            print("{}", file=answers)
        elif verb == "do_bench":
            print(json.dumps({"step_ns": do_bench()}), file=answers)
        elif verb == "pair" and step:
            print(json.dumps(pair(step, core, float(words[2]))), file=answers)
        elif verb == "floor" and step:
            print(json.dumps(floor(step, core, float(words[0]))), file=answers)
        else:
            sys.exit(f"torch_worker: unexpected request: {line}")


if __name__ == "__main__":
    main()
