"""Runs the stages of gpu_check.py under time limits, and keeps their report."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PASSED, FAILED, TIMED_OUT, INCOMPLETE = "passed", "FAILED", "TIMED OUT", "incomplete"
GRACE = 5  # seconds in which an interrupted command may print what it has
LINES = 400  # of a stage's output


class Stage(NamedTuple):
    name: str
    command: Sequence[str]
    limit: float  # seconds
    environment: Mapping[str, str] = {}
    missing: str = ""  # why it cannot run
    excuse: str = ""  # output that shows a failure to be the machine's, if no test FAILED
    proof: str = ""  # output without which it has not passed, whatever its exit status
    appendix: Path | None = None  # a file that it writes for the report


class Result(NamedTuple):
    name: str
    outcome: str
    seconds: float = 0
    note: str = ""
    log: str = ""


def _shortened(text: str) -> str:
    lines, half = text.splitlines(), LINES // 2
    if len(lines) > LINES:
        lines[half:-half] = [f"[{len(lines) - LINES} lines left out]"]
    return "\n".join(lines)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a command's whole process group, so that nothing is left on the card."""
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(GRACE)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


class Runner:
    """The report is written again after each stage, so it survives the loss of the machine."""

    def __init__(self, title: str, report: Path, folder: Path, total: float, scale: float) -> None:
        self.title, self.report, self.folder, self.scale = title, report, folder, scale
        self.environment = dict(os.environ)
        self.results: list[Result] = []
        self._start, self._total = time.monotonic(), total * scale
        self._lock, self._interrupted = threading.Lock(), threading.Event()

    @property
    def failed(self) -> bool:
        return any(result.outcome in (FAILED, TIMED_OUT) for result in self.results)

    def run(self, stages: Sequence[Stage], at_once: int = 1) -> list[Result]:
        with ThreadPoolExecutor(at_once) as pool:
            try:
                return list(pool.map(lambda stage: self.record(self._execute(stage)), stages))
            except KeyboardInterrupt:
                self._interrupted.set()
                raise

    def _execute(self, stage: Stage) -> Result:
        start = time.monotonic()
        end = min(start + stage.limit * self.scale, self._start + self._total - GRACE)
        if stage.missing:
            return Result(stage.name, INCOMPLETE, note=f"not run: {stage.missing}")
        if end <= start:
            return Result(stage.name, TIMED_OUT, note="not run: no time was left")
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    stage.command,
                    cwd=self.folder,
                    env={**self.environment, **stage.environment},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                return Result(stage.name, FAILED, note=str(error))
            while (status := process.poll()) is None and time.monotonic() < end:
                if self._interrupted.wait(0.1):
                    break
            _stop(process)
            output.seek(0)
            text = output.read().decode(errors="replace")
        outcome, note, passed = PASSED, "", status == 0 and stage.proof in text
        if status is None:
            outcome, note = TIMED_OUT, "interrupted" * self._interrupted.is_set()
        elif not passed and stage.excuse and stage.excuse in text and "\nFAILED " not in text:
            outcome, note = INCOMPLETE, stage.excuse
        elif not passed:
            outcome, note = FAILED, f"exit status {status}" if status else "it ended early"
        settings = [f"{name}={value}" for name, value in stage.environment.items()]
        log = f"$ {shlex.join([*settings, *stage.command])}\n{_shortened(text)}"
        if stage.appendix and stage.appendix.exists():
            log += f"\n\n{stage.appendix.read_text()}"
        return Result(stage.name, outcome, time.monotonic() - start, note, log)

    def record(self, result: Result) -> Result:
        with self._lock:
            self.results.append(result)
            print(
                f"{result.name}: {result.outcome} in {result.seconds:.0f} s",
                result.note,
                flush=True,
            )
            lines = [f"# {self.title}", "", f"{time.monotonic() - self._start:.0f} s in all.", ""]
            lines += ["| Stage | Outcome | Seconds | Note |", "|---|---|---|---|"]
            lines += [
                f"| {r.name} | {r.outcome} | {r.seconds:.0f} | {r.note} |" for r in self.results
            ]
            lines += [f"\n## {r.name}\n\n````\n{r.log}\n````" for r in self.results if r.log]
            self.report.write_text("\n".join(lines) + "\n")
        return result
