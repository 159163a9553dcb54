"""The report of gpu_check.py: one Markdown file, replaced atomically at each result."""

import json
import threading
from pathlib import Path
from typing import NamedTuple

PASSED, INCOMPLETE, RUNNING = "passed", "incomplete", "unfinished"
FAILED, TIMED_OUT = "FAILED", "TIMED OUT"


class Result(NamedTuple):
    name: str
    outcome: str
    seconds: float = 0
    note: str = ""
    log: str = ""
    figures: str = ""  # Markdown for the top of the report


class Report:
    """`saved` keeps the results, for a later run of some stages to add to."""

    def __init__(self, title: str, path: Path, saved: Path) -> None:
        self.title, self.path, self.saved = title, path, saved
        self.failed = False  # in this run
        self._results: dict[str, Result] = {}
        self._lock = threading.Lock()
        if saved.exists():
            for earlier in map(Result._make, json.loads(saved.read_text())):
                note = f"earlier run; {earlier.note.removeprefix('earlier run').strip('; ')}"
                self._results[earlier.name] = earlier._replace(note=note.strip("; "))

    def record(self, result: Result) -> Result:
        with self._lock:
            self._results[result.name] = result
            self.failed |= result.outcome in (FAILED, TIMED_OUT)
            if result.outcome != RUNNING:
                line = f"{result.name}: {result.outcome} in {result.seconds:.0f} s"
                print(line, result.note, flush=True)
            _write(self.saved, json.dumps(list(self._results.values())))
            _write(self.path, self._markdown())
        return result

    def _markdown(self) -> str:
        results = self._results.values()
        lines = [f"# {self.title}", "", "| Stage | Outcome | Seconds | Note |", "|---|---|---|---|"]
        lines += [f"| {r.name} | {r.outcome} | {r.seconds:.0f} | {r.note} |" for r in results]
        lines += [f"\n## Figures of {r.name}\n\n{r.figures}" for r in results if r.figures]
        lines += [f"\n## {r.name}\n\n````\n{r.log}\n````" for r in results if r.log]
        return "\n".join(lines) + "\n"


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text)
    partial.replace(path)
