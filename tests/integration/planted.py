"""Snapshot files that a test puts in the folder itself, made from the first release's."""

import fcntl
import os

from tests.support import REPOSITORY

FIRST_RELEASE = REPOSITORY / "tests/fixtures/first_release"
RUNNING_ID = "f1000001"
_RUNNING = (FIRST_RELEASE / f"{RUNNING_ID}.snapshot").read_bytes()


def snapshot_of(process_id):
    return _RUNNING.replace(RUNNING_ID.encode(), process_id.encode())


def own_folder(directory):
    folder = directory / str(os.geteuid())
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def plant_dead(folder, count, modified=None):
    """The files of `count` killed processes."""
    for number in range(count):
        process_id = f"{number:08x}"
        for suffix, content in ("lock", b""), ("snapshot", snapshot_of(process_id)):
            path = folder / f"{process_id}.{suffix}"
            path.write_bytes(content)
            if modified is not None:
                os.utime(path, (modified, modified))


def hold_lock(path):
    """As the first release's writer did. Closing the result lets go."""
    file = open(path, "ab")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
