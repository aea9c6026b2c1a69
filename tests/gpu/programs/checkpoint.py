"""The Python programs' side of the protocol that ../known_answers.py describes."""
import json
import sys


def checkpoint(name, changes, others_unchanged=True):
    """Says what changed since the last checkpoint, and waits until the test has looked."""
    line = {"checkpoint": name, "changes": changes, "others_unchanged": others_unchanged}
    print(json.dumps(line), flush=True)
    sys.stdin.readline()


def warmed_up():
    """A framework's start-up work is its own affair, except that it makes one context."""
    checkpoint("warmed up", {"contexts": 1}, others_unchanged=False)


def launched(kernel, times):
    return {"launches": times, f"launches:{kernel}": times}


def copied(**bytes_by_direction):
    """One copy in each given direction."""
    changes = {}
    for direction, size in bytes_by_direction.items():
        changes[f"copies:{direction}"] = 1
        changes[f"bytes:{direction}"] = size
    return changes


class Growth:
    """Calling it gives the change since the last call in a framework's own figure."""

    def __init__(self, read):
        self._read = read
        self._last = read()

    def __call__(self):
        before, self._last = self._last, self._read()
        return self._last - before
