"""usage: tidy.py BUILD

Lints the C and C++ files that BUILD compiles. Those of one target are joined, so that their headers
are parsed once. They are pasted, not included: some checks read only the main file.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CONFIG = Path(__file__).resolve().parent.parent / ".clang-tidy"
CLANG_TIDY = ("clang-tidy-22", "--quiet", f"--config-file={CONFIG}")


@dataclass
class Batch:
    directory: str
    flags: tuple[str, ...]
    sources: list[Path]


def sources_of(compiled: Path) -> list[Path]:
    if compiled.parent.name != "Unity":
        return [compiled]
    return [Path(name) for name in re.findall(r'#include "(.*)"', compiled.read_text())]


def batches_of(build: Path) -> list[Batch]:
    batches: dict[object, Batch] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # CMake ends each command with `-o TARGET.dir/OBJECT -c SOURCE`.
        _, *flags, _, output, _, _ = shlex.split(entry["command"])
        for source in sources_of(Path(entry["file"])):
            if source.suffix in (".c", ".cpp") and build not in source.resolve().parents:
                key = (output.partition(".dir/")[0], source.suffix, *flags)
                batch = batches.setdefault(key, Batch(entry["directory"], tuple(flags), []))
                batch.sources.append(source)
    return list(batches.values())


def lint(batch: Batch) -> bool:
    lines: list[str] = []
    origins: list[str] = []
    for source in batch.sources:
        for number, line in enumerate(source.read_text().split("\n"), 1):
            lines.append(line)
            origins.append(f"{source}:{number}")
    folders = dict.fromkeys(f"-iquote{source.parent}" for source in batch.sources)

    # The analyzer spends its whole allowance in GoogleTest's macros, once for each test.
    has_tests = any(line.startswith(("TEST(", "TEST_F(")) for line in lines)
    checks = ["--checks=-clang-analyzer-*"] if has_tests else []

    with tempfile.TemporaryDirectory() as scratch:
        joined = Path(scratch, "batch" + batch.sources[0].suffix)
        joined.write_text("\n".join(lines))
        result = subprocess.run(
            [*CLANG_TIDY, *checks, str(joined), "--", *batch.flags, *folders],
            cwd=batch.directory, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    # clang-tidy ignores #line.
    report = re.sub(
        rf"{re.escape(str(joined))}:(\d+)", lambda at: origins[int(at[1]) - 1], result.stdout)
    report = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", report)
    if re.search("error: .*(redefinition|ambiguous|redeclar|cannot be overloaded)", report):
        report += ("The files of a target are compiled as one, so even a name in an anonymous "
                   "namespace must be unique among them: rename it, or share it in a header.\n")
    print(report, end="", flush=True)
    return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    # Longest first, so that no core is left alone with one at the end.
    batches = sorted(batches_of(build), key=lambda batch: -len(batch.sources))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lint, batches))
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
