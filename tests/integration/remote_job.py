"""Steers programs/job.py from a test.

    address = job.cuMemAlloc_v2(..., 4096)    # An Ellipsis stands for a result.
    job.on("loader").cuMemFree_v2(address)    # The same, on another thread of the job.
"""

import copy
import itertools
import os
import pickle
from functools import partial

# No test calls this function, so its count can mark a point in time.
MARKER = "cuDeviceGetName"


class RemoteJob:
    def __init__(self, process):
        self.process = process
        self._thread = None
        self._numbers = itertools.count()
        self._markers = itertools.count(1)
        self.pid = self.ask("pid")

    def on(self, thread):
        view = copy.copy(self)
        view._thread = thread
        return view

    def begin(self, action, *arguments):
        """Starts a function of job.py, and returns one that waits for its result."""
        number = next(self._numbers)
        self.process.send_line(pickle.dumps((self._thread, number, action, arguments)).hex())

        def wait():
            reply = self.process.wait_for_stdout(rf"^reply {number} (\w+)\.")
            result = pickle.loads(bytes.fromhex(reply[1]))
            if isinstance(result, Exception):
                raise result
            return result

        return wait

    def ask(self, action, *arguments):
        return self.begin(action, *arguments)()

    def status_of(self, symbol, *arguments):
        return self.ask("call", symbol, *arguments)[0]

    def call(self, symbol, *arguments):
        status, results = self.ask("call", symbol, *arguments)
        assert status == 0, f"{symbol}{arguments} gave error {status}"
        return results[0] if len(results) == 1 else results

    def __getattr__(self, symbol):
        if not symbol.startswith(("cu", "standin")):
            raise AttributeError(symbol)
        return partial(self.call, symbol)

    def repeat(self, times, *calls):
        assert self.ask("repeat", times, calls) == 0

    def use_gpu(self, device=0):
        """Makes the device's primary context current, and returns it."""
        self.cuInit(0)
        context = self.cuDevicePrimaryCtxRetain(..., device)
        self.cuCtxSetCurrent(context)
        return context

    def kernel(self, name):
        name = name.encode() if isinstance(name, str) else name
        return self.cuModuleGetFunction(..., self.cuModuleLoadData(..., b""), name)

    def launch(self, kernel, times=1, blocks=1, stream=0):
        """`kernel` is a handle, or the name of one to load."""
        handle = kernel if isinstance(kernel, int) else self.kernel(kernel)
        self.repeat(times, launch_call(handle, blocks, stream))

    def capture(self, stream, *calls):
        """Returns the graph of the work that those calls put into the stream."""
        self.cuStreamBeginCapture_v2(stream, 0)
        self.repeat(1, *calls)
        return self.cuStreamEndCapture(stream, ...)

    def seen_by(self, exporter):
        """A scrape that reflects every call so far. GPU times may follow later."""
        # Twice, because a snapshot is not taken at one instant: it can have the first marker and
        # still miss an earlier call.
        for marker in itertools.islice(self._markers, 2):
            self.call(MARKER, bytes(64), 64, 0)
            scrape = exporter.wait_for_totals(
                {"cuda_api_calls_total": marker}, function=MARKER, pid=self.pid
            )
        return scrape

    def finish(self, exporter):
        """Lets the job exit, and returns a scrape with its final values."""
        assert self.process.finish() == 0, self.process.stderr
        return exporter.wait_for_totals({"cuda_process_up": 0}, pid=self.pid)

    def thread_count(self):
        return len(os.listdir(f"/proc/{self.pid}/task"))

    def libraries(self):
        with open(f"/proc/{self.pid}/maps") as maps:
            return {line.split(maxsplit=5)[5].strip() for line in maps if ".so" in line}


def launch_call(kernel, blocks=1, stream=0, threads=32):
    return ("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, stream, 0, 0)


def nonzero(sums):
    return {key: value for key, value in sums.items() if value}
