"""Prints Markdown tables, and saves each result at once so that a run cut short loses nothing."""
import dataclasses
import json
from pathlib import Path
from typing import Callable, Mapping, Sequence

from .estimate import MISSED


class _SavedRows(list[Mapping[str, object]]):
    def __init__(self, save: Callable[[Mapping[str, object]], None]) -> None:
        super().__init__()
        self._save = save

    def append(self, row: Mapping[str, object]) -> None:
        super().append(row)
        self._save({"row": row})


class Report:
    def __init__(self, path: Path, setup: Mapping[str, object]) -> None:
        self.failed = False
        self._path = path
        self._results: list[Mapping[str, object]] = []
        self._save({"setup": setup})

    def rows(self) -> list[Mapping[str, object]]:
        """For a table that takes long to fill: each row is saved when it is appended."""
        return _SavedRows(self._save)

    def table(self, title: str, rows: Sequence[Mapping[str, object]], data: object = None) -> None:
        """`data` is the measurements behind the rows; it goes to the file only."""
        columns = list(dict.fromkeys(column for row in rows for column in row))
        cells = [[str(row.get(column, "")) for column in columns] for row in rows]
        print(f"\n### {title}\n")
        for line in (columns, ["---"] * len(columns), *cells):
            print(f"| {' | '.join(line)} |", flush=True)
        self.failed |= any(cell.startswith(MISSED) for line in cells for cell in line)
        self._save({"title": title, "rows": rows, "data": data})

    def failure(self, message: str) -> None:
        print(f"\nFAILED: {message}", flush=True)
        self.failed = True
        self._save({"failure": message})

    def _save(self, result: Mapping[str, object]) -> None:
        self._results.append(result)
        draft = self._path.with_name(self._path.name + ".new")
        draft.write_text(json.dumps(self._results, default=dataclasses.asdict))
        draft.replace(self._path)
