"""Waiting on a condition, so that a slow machine makes a test slower and not wrong."""

import errno
import os
import time
from pathlib import Path
from typing import BinaryIO, Callable, Optional, TypeVar

DEADLINE_SECONDS = float(os.environ.get("CUPTI_EXPORTER_TEST_DEADLINE", "60"))

T = TypeVar("T")


def wait_for(
    condition: Callable[[], Optional[T]],
    what: str | Callable[[], str],
    seconds: float = DEADLINE_SECONDS,
) -> T:
    """Returns the first true result. A callable `what` can describe the state at the deadline."""
    deadline = time.monotonic() + seconds
    pause = 0.0005
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return result


def open_once_read(fifo: Path) -> BinaryIO:
    """Opens a FIFO for writing once it has a reader. A plain open has no deadline."""

    def attempt() -> Optional[BinaryIO]:
        try:
            return open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "wb")
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            return None

    return wait_for(attempt, f"a reader of {fifo}")
