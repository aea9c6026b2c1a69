"""A repeatable job that does all that has upset CUPTI tools. For each line of input it runs one
round, and answers with a digest of its results so far and the kernels that its profiler saw."""
import hashlib
import json
import os
import sys

import torch
from torch import nn

_PROFILED_EVERY = 10
_FIRST_PROFILED = 25  # Until then mode exact has CUPTI.


class Job:
    def __init__(self) -> None:
        torch.manual_seed(0)
        torch.use_deterministic_algorithms(True)
        self._model = nn.Sequential(*(
            layer for _ in range(4) for layer in (nn.Linear(256, 256), nn.GELU()))).cuda()
        self._optimizer = torch.optim.AdamW(self._model.parameters(), lr=1e-4)
        self._data = torch.randn(40 * 64, 256)
        self._probe = torch.randn(64, 256, device="cuda")
        self._stream = torch.cuda.Stream()

    def _train(self) -> None:
        # Its workers are forked anew each time.
        for batch in torch.utils.data.DataLoader(self._data, batch_size=64, num_workers=2,
                                                 pin_memory=True, multiprocessing_context="fork"):
            batch = batch.cuda(non_blocking=True)
            self._optimizer.zero_grad()
            nn.functional.mse_loss(self._model(batch), batch).backward()
            self._optimizer.step()
        torch.cuda.synchronize()

    def _replay(self) -> bytes:
        graph = torch.cuda.CUDAGraph()
        with torch.no_grad():
            with torch.cuda.stream(self._stream):
                self._model(self._probe)
            with torch.cuda.graph(graph, stream=self._stream):
                output = self._model(self._probe)
        for _ in range(200):
            graph.replay()
        return bytes(output.cpu().numpy().tobytes())

    def run_round(self, number: int) -> dict[str, object]:
        self._train()
        kernels = 0
        if number >= _FIRST_PROFILED and number % _PROFILED_EVERY == 0:
            with torch.profiler.profile() as profile:
                results = self._replay()
            kernels = sum(event.device_type.name == "CUDA" for event in profile.events())
        else:
            results = self._replay()
        return {"digest": hashlib.sha256(results).hexdigest(), "profiled": kernels}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # Libraries may print.
    job = Job()
    for number, _ in enumerate(sys.stdin):
        print(json.dumps(job.run_round(number)), file=answers)


if __name__ == "__main__":
    main()
