"""What the jobs in tests/gpu/jobs have planted, and whether a recording's verdict agrees."""

import json
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support import PROGRAM, REPOSITORY

RECORDINGS = Path(__file__).parent / "recordings"
CAUSES = {
    "input_starved": "input",
    "host_bound": "host",
    "checkpoint_stalls": "checkpoint",
    "recompiling": "compile",
    "garbage_collection": "garbage_collection",
    "allocator_churn": "allocator",
}
OUTCOMES = {"out_of_memory": "out_of_memory", "crashed": "failed", "stopped": None}


@dataclass(frozen=True)
class Job:
    path: Path
    label: str = ""  # For one of several runs of a script.
    arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.label or self.path.stem

    @property
    def expected(self) -> str:
        """The id of the finding that must come first, or `healthy`."""
        return str(re.findall(r"^Expect: (\w+)", self.path.read_text(), re.MULTILINE)[0])

    @property
    def hangs(self) -> bool:
        return "\nExpect: stopped" in self.path.read_text()

    @property
    def has_ranks(self) -> bool:
        """They share the one GPU."""
        return "init_process_group" in self.path.read_text()

    @property
    def lines(self) -> set[int]:
        numbered = enumerate(self.path.read_text().splitlines(), 1)
        return {number for number, line in numbered if line.endswith("# planted")}


def all_jobs() -> list[Job]:
    return [Job(path) for path in sorted((REPOSITORY / "tests/gpu/jobs").glob("*.py"))]


def snapshots_of(recording: Path) -> list[list[Path]]:
    """Of each process, in order."""
    by_process = defaultdict(list)
    for path in sorted(recording.glob("*.snapshot")):
        by_process[path.name.partition("-")[0]].append(path)
    return list(by_process.values())


def thin(recording: Path) -> None:
    """Keeps the last snapshot, which tells the whole story, and one from while the job ran."""
    for snapshots in snapshots_of(recording):
        for path in snapshots[:-3] + snapshots[-2:-1]:
            path.unlink()


def told(recording: Path) -> dict[str, float]:
    """What the job said of itself: TRUTH (its planted seconds), STEPS, and WAITED for its turn."""
    return {key: float(value) for key, value in map(str.split, (recording / "told.txt").open())}


def summary_of(recording: Path) -> Any:
    command = [str(PROGRAM), "summary", "--json", "--replay", str(recording)]
    return json.loads(subprocess.check_output(command))


def processes_of(recording: Path) -> list[Any]:
    """Those that used the GPU."""
    return [each for each in summary_of(recording)["processes"] if each["idle_seconds"]]


def check_finding(job: Job, recording: Path) -> None:
    processes = processes_of(recording)
    assert processes
    assert {each["outcome"] for each in processes} == {OUTCOMES.get(job.expected, "finished")}
    if job.expected == "healthy":
        assert [each["verdict"] for each in processes] == ["No problem was found."]
        return
    firsts = [each["findings"][0] for each in processes if each["findings"]]
    planted = [finding for finding in firsts if finding["id"] == job.expected]
    assert planted, [each["verdict"] for each in processes]
    for finding in planted if job.lines else ():
        site = finding["site"] or {}
        assert site.get("file") == job.path.name and site["line"] in job.lines, finding


def check_ledger(job: Job, recording: Path) -> None:
    said = told(recording)
    downloads = [row["seconds"] or 0 for row in summary_of(recording)["copies"]
                 if row["name"] == "device_to_host"]
    for process in processes_of(recording):
        idle = process["idle_seconds"]
        if "TRUTH" in said:
            # The GPU is not idle while a checkpoint is copied from it.
            truth = said["TRUTH"] - (sum(downloads) if job.expected == "checkpoint_stalls" else 0)
            assert abs(idle[CAUSES[job.expected]] / truth - 1) <= 0.1, (truth, idle)
        # The wait for its turn would flatter the figure. A forked worker began after that.
        waited = said["WAITED"] if idle["startup"] > said["WAITED"] else 0
        work = process["steady"]["gpu_seconds"]
        wall = sum(idle.values()) - waited + sum(work.values()) - work["idle"]
        assert idle["unexplained"] <= 0.05 * wall, (wall, idle)
        assert job.expected == "shared_gpu" or job.has_ranks or idle["shared_gpu"] == 0, idle


def check_steps(recording: Path) -> None:
    if "STEPS" in (said := told(recording)):
        (process,) = processes_of(recording)
        assert process["steps"]["count"] == said["STEPS"], process["steps"]
