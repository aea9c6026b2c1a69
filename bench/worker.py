"""A process that runs loads on request, under one variant.

It prints one line of JSON when its first kernel has run, and one for each request:

    load RANK NAME [ARGUMENT...]     sets a load up, to run on that rank's core
    turn STEPS SECONDS               runs steps until either limit, and gives their `step_ns`
    raw_turn STEPS SECONDS           ranks only: the same through the driver's entry points
    wire SIDE                        Python only: takes one of rewiring.py's sides from now on
    pair FUNCTION THREADS SECONDS    see native/paired_calls.h and paired_*.py
    floor SECONDS                    Python only: the steps on each of rewiring.py's sides
    known_times JOB SECONDS          native only: see native/known_times.h
    own_timings LAUNCHES BUSY        native only, as the next: see native/intrusion.h
    side_by_side STREAMS ROUNDS
    do_bench                         PyTorch only: Triton's readings of a kernel of about 20 µs
    gpu_memory                       native only: the whole GPU's `used_bytes`
"""
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping, Sequence

from tests.support import REPOSITORY

from .variant import Variant

_PATIENCE_SECONDS = 90
_UNLIMITED_STEPS = 10**9


class WorkerFailed(Exception):
    pass


class Worker:
    def __init__(self, variant: Variant, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.variant = variant
        self._stderr = tempfile.TemporaryFile("a+b")
        self._process = subprocess.Popen(command, env=env, cwd=REPOSITORY, stdin=subprocess.PIPE,
                                         stdout=subprocess.PIPE, stderr=self._stderr, bufsize=0)
        self.pid = self._process.pid
        self._request = "start"

    def send(self, *words: object) -> None:
        assert self._process.stdin
        self._request = " ".join(map(str, words))
        try:
            self._process.stdin.write(self._request.encode() + b"\n")
        except BrokenPipeError:
            raise self.failure("had ended") from None

    def receive(self, work_seconds: float = 0) -> Any:
        assert self._process.stdout
        deadline = time.monotonic() + work_seconds + _PATIENCE_SECONDS
        line = b""
        while not line.endswith(b"\n"):
            left = max(0, deadline - time.monotonic())
            if not select.select([self._process.stdout], [], [], left)[0]:
                raise self.failure("hung")
            if not (more := self._process.stdout.read(1 << 20)):
                raise self.failure(f"ended with status {self._process.wait()}")
            line += more
        return json.loads(line)

    def ask(self, *words: object, work_seconds: float = 0) -> Any:
        self.send(*words)
        return self.receive(work_seconds)

    def run_for(self, seconds: float) -> list[float]:
        """The nanoseconds of each step."""
        return list(self.ask("turn", _UNLIMITED_STEPS, seconds, work_seconds=seconds)["step_ns"])

    def finish(self) -> None:
        """Lets it exit as a job does, so that the shim publishes its final values."""
        assert self._process.stdin
        self._process.stdin.close()
        self._request = "exit"
        if status := self._process.wait(_PATIENCE_SECONDS):
            raise self.failure(f"ended with status {status}")

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with self._process, self._stderr:
            self.kill()

    def failure(self, what: str) -> WorkerFailed:
        self._stderr.seek(0)
        said = self._stderr.read().decode(errors="replace")[-1200:]
        return WorkerFailed(f"{self.variant.name} {what} (at {self._request!r}); stderr: {said}")

    def memory_mib(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"\n{field}:")[2].split()[0]) / 1024

    def has_mapped(self, file_name: str) -> bool:
        return file_name in Path(f"/proc/{self.pid}/maps").read_text()

    def reader_cpu_seconds(self) -> float:
        """Of the shim's thread that reads Python's frames."""
        return sum(int((task / "schedstat").read_text().split()[0]) / 1e9
                   for task in Path(f"/proc/{self.pid}/task").iterdir()
                   if (task / "comm").read_text() == "cupti-python\n")

    def timer_cpu_seconds(self) -> float:
        """Of the shim's threads, but for that one."""
        ticks = [sum(map(int, stat.rpartition(")")[2].split()[11:13]))
                 for task in Path(f"/proc/{self.pid}/task").iterdir()
                 if "(cupti-exporter)" in (stat := (task / "stat").read_text())]
        if not ticks:
            raise self.failure("has no timer thread")
        return sum(ticks) / os.sysconf("SC_CLK_TCK")
