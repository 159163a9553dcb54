"""Runs the commands of gpu_check.py until a deadline, and records what they print as they go."""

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

from gpu_goals import figures
from gpu_report import FAILED, INCOMPLETE, PASSED, RUNNING, TIMED_OUT, Report, Result

GRACE = 5  # seconds in which an interrupted command may print what it has
REFRESH = 5  # seconds between records of a command that is still running
LINES = 400  # of a command's output


class Job(NamedTuple):
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = {}
    missing: str = ""  # why it cannot run
    excuse: str = ""  # output that shows a failure to be the machine's, if no test FAILED
    proof: str = ""  # output without which it has not passed, whatever its exit status
    benchmarks: Path | None = None  # the folder of their results
    prints_tables: bool = False  # in Markdown, for the top of the report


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


def _verdict(job: Job, status: int, text: str) -> tuple[str, str]:
    if status == 0 and job.proof in text:
        return PASSED, ""
    if job.excuse and job.excuse in text and "\nFAILED " not in text:
        return INCOMPLETE, job.excuse
    return FAILED, f"exit status {status}" if status else "it ended early"


def _result(job: Job, outcome: str, note: str, seconds: float, text: str) -> Result:
    settings = [f"{name}={value}" for name, value in job.environment.items()]
    log, table = f"$ {shlex.join([*settings, *job.command])}\n{_shortened(text)}", ""
    if job.benchmarks and (job.benchmarks / "results.json").exists():
        log += f"\n\n{(job.benchmarks / 'report.md').read_text()}"
        table = figures(job.benchmarks / "results.json")
    if job.prints_tables:  # with their headings, and without any warning in between
        table = "\n".join(line for line in text.splitlines() if line[:1] in ("", "|", "#"))
    return Result(job.name, outcome, seconds, note, log, table)


class Runner:
    def __init__(self, report: Report, folder: Path) -> None:
        self.report, self.folder, self.environment = report, folder, dict(os.environ)
        self._interrupted = threading.Event()

    def run(self, jobs: Sequence[Job], deadline: float, at_once: int = 1) -> bool:
        """Whether all passed. All have ended by the deadline, which is on the monotonic clock."""

        def passes(job: Job) -> bool:
            return self.report.record(self._execute(job, deadline - GRACE)).outcome == PASSED

        with ThreadPoolExecutor(at_once) as pool:
            try:
                return all(list(pool.map(passes, jobs)))
            except KeyboardInterrupt:
                self._interrupted.set()
                raise

    def _execute(self, job: Job, end: float) -> Result:
        start = refreshed = time.monotonic()
        if job.missing:
            return Result(job.name, INCOMPLETE, note=f"not run: {job.missing}")
        if end <= start:
            return Result(job.name, TIMED_OUT, note="not run: no time was left")
        with tempfile.NamedTemporaryFile() as output:
            try:
                process = subprocess.Popen(
                    job.command,
                    cwd=self.folder,
                    env={**self.environment, **job.environment},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                return Result(job.name, FAILED, note=str(error))
            printed = Path(output.name)
            try:
                while (status := process.poll()) is None and (now := time.monotonic()) < end:
                    if now > refreshed + REFRESH:
                        refreshed, text = now, printed.read_text(errors="replace")
                        self.report.record(_result(job, RUNNING, "", now - start, text))
                    if self._interrupted.wait(0.1):
                        break
            finally:
                _stop(process)
            text = printed.read_text(errors="replace")
        cause = "interrupted" if self._interrupted.is_set() else "alone, a stage has the whole run"
        outcome, note = (TIMED_OUT, cause) if status is None else _verdict(job, status, text)
        return _result(job, outcome, note, time.monotonic() - start, text)
