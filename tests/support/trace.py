"""Reads what `trace` wrote, and checks what viewers need of it."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ON_GPU = ("kernel", "copy", "memset", "graph")


@dataclass
class Slice:
    """Its times are in nanoseconds."""

    name: str
    category: str
    pid: int
    tid: int
    track: str
    start: int
    end: int
    args: dict[str, Any]
    launcher: "Slice | None" = None

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / 1e9

    def holds(self, other: "Slice") -> bool:
        return self.start <= other.start and other.end <= self.end

    def __repr__(self) -> str:
        return f"<{self.name} {self.start}..{self.end} on {self.track} {self.args}>"


class Trace:
    def __init__(self, path: Path) -> None:
        document = json.loads(path.read_bytes().decode())
        self.truncated: bool = document["otherData"]["truncated"]
        self.notes: list[str] = document["otherData"]["notes"]
        events = document["traceEvents"]
        self.processes = {e["pid"]: e["args"]["name"] for e in events if is_name(e, "process")}
        tracks = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if is_name(e, "thread")}
        self.slices: list[Slice] = []
        at: dict[tuple[int, int, int], Slice] = {}
        arrows: dict[int, Slice] = {}
        for event in events:
            if event["ph"] == "M" or event["cat"] == "note":
                continue
            pid, tid, start = place = event["pid"], event["tid"], round(event["ts"] * 1000)
            if event["ph"] == "s":
                arrows[event["id"]] = at[place]
            elif event["ph"] == "f":
                # An arrow leads forward in time, even if the work seems to precede its launch.
                call, work = sorted([arrows.pop(event["id"]), at[place]],
                                    key=lambda each: each.category in ON_GPU)
                work.launcher = call
            else:
                end = start + round(event.get("dur", 0) * 1000)
                at[place] = Slice(event["name"], event["cat"], pid, tid, tracks[pid, tid], start,
                                  end, event.get("args", {}))
                self.slices.append(at[place])
        assert not arrows, f"arrows that lead nowhere: {arrows}"
        self._check_nesting()

    def _check_nesting(self) -> None:
        stacks: dict[tuple[int, int], list[Slice]] = defaultdict(list)
        for each in self.slices:
            stack = stacks[each.pid, each.tid]
            while stack and stack[-1].end <= each.start:
                stack.pop()
            assert not stack or stack[-1].holds(each), f"{each} overlaps {stack[-1]} in part"
            stack.append(each)

    def of(self, *categories: str) -> list[Slice]:
        return [each for each in self.slices if each.category in categories]

    def named(self, name: str) -> list[Slice]:
        return [each for each in self.slices if each.name == name]

    @property
    def on_gpu(self) -> list[Slice]:
        return self.of(*ON_GPU)

    def out_of_order(self, wait: str, slack: int = 0) -> list[str]:
        """The work that precedes its launch, or outlasts the next call named `wait`."""
        waits = self.named(wait)
        faults = []
        for work in self.on_gpu:
            if (call := work.launcher) is None:
                continue
            after = next((each for each in waits if each.start >= call.end), None)
            if work.start + slack < call.start or (after and work.end - slack > after.end):
                faults.append(f"{work} is not between {call} and {after}")
        return faults


def is_name(event: dict[str, Any], of: str) -> bool:
    return bool(event["ph"] == "M" and event["name"] == f"{of}_name")
