"""Steers programs/guest.cpp, a profiler inside the job, and waits for what the shim says of it."""

from .machine import PROGRAMS

STATE = "cupti_exporter_source_state"

# CUpti_ActivityKind
MEMCPY, KERNEL, CONCURRENT_KERNEL = 1, 3, 10


class Guest:
    """`kind` is linked, dlsym, or other_copy: linked with a CUPTI of another soname."""

    def __init__(self, job, kind="linked"):
        self._job = job
        self.library = str(PROGRAMS / f"lib{kind}_guest.so")

    def _call(self, function):
        return self._job.ask("call_in", self.library, function)

    def start(self):
        self._call("GuestStart")

    def collect(self):
        """The number of kernels that it has recorded since it last told."""
        self._job.cuCtxSynchronize()
        return self._call("GuestCollect")

    def stop(self):
        self._job.cuCtxSynchronize()
        return self._call("GuestStop")

    def finalize(self):
        assert self._call("GuestFinalize") == 0

    def take_counters(self):
        assert self._call("GuestTakeCounters") == 0


def await_tracing(exporter, job, state, mode=None, **reason):
    """A scrape in which the job's tracing has this state, and its mode is this one if given."""

    def ready(scrape):
        return scrape.select(STATE, pid=job.pid, source="tracing", state=state, **reason) and (
            mode is None or scrape.select("cuda_process_info", pid=job.pid, mode=mode)
        )

    return exporter.wait_for_scrape(ready, f"tracing to be {state} {reason} in mode {mode}")


def cupti_copies(job):
    return {library for library in job.libraries() if "libcupti.so" in library}
