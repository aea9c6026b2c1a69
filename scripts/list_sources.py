"""Prints the C and C++ files that a build folder compiles, without those it generated."""

import json
import sys
from pathlib import Path

build = Path(sys.argv[1]).resolve()
entries = json.loads((build / "compile_commands.json").read_text())
for source in sorted({Path(entry["file"]).resolve() for entry in entries}):
    if source.suffix in (".c", ".cpp") and build not in source.parents:
        print(source)
