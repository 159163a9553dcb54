"""The state of a run of `xgnn train`, which is a checkpoint with a few more arrays."""

import contextlib
import itertools
import math
import signal
import threading
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xgnn.checkpoint import files, fitting
from xgnn.checkpoint.contents import Weights
from xgnn.cli.train.tasks import Task

_RUN, _DATA, _BEST = "xgnn.run", "xgnn.data", "xgnn.best."


@dataclass
class Progress:
    epoch: int = 0
    best_epoch: int = 0
    lowest: float = math.inf  # the validation loss then
    best: Weights | None = None


def _fingerprint(task: Task) -> int:
    labels = task.labels.y.tobytes() + task.labels.train_mask.tobytes()
    return zlib.crc32(f"{task.summary} {task.model.spec}".encode() + labels)


def save(path: Path, task: Task, progress: Progress) -> None:
    """Writes the whole state to one file, so that a kill cannot leave its parts out of step."""
    stored = fitting.snapshot(task.model, task.optimizer, None)
    numbers = progress.epoch, progress.best_epoch, progress.lowest, _fingerprint(task)
    stored.weights |= {_BEST + name: x for name, x in (progress.best or {}).items()}
    stored.weights[_RUN] = np.array(numbers, np.float64)
    stored.weights[_DATA] = np.array([task.digest], np.float64)
    files.write(stored, path, "safetensors")


def restore(path: Path, task: Task) -> Progress:
    stored = files.read(path)
    epoch, best_epoch, lowest, fingerprint = stored.weights.pop(_RUN, [0, 0, 0, -1])
    (digest,) = stored.weights.pop(_DATA, [task.digest])
    if fingerprint != _fingerprint(task) or digest != task.digest:
        raise ValueError(
            f"{path} is from a run with another model or other data; leave out --resume"
        )
    names = [name for name in stored.weights if name.startswith(_BEST)]
    best = {name.removeprefix(_BEST): stored.weights.pop(name) for name in names}
    fitting.fit(stored, str(path), task.model, task.optimizer, None, None)
    return Progress(int(epoch), int(best_epoch), float(lowest), best or None)


def set_aside(path: Path) -> Path:
    """Renames the state of an earlier run, which a new run would write over."""
    names = (Path(f"{path}.{number}") for number in itertools.count(1))
    return path.rename(next(name for name in names if not name.exists()))


@contextlib.contextmanager
def held_interrupts(wanted: bool) -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event, so that the epoch can end and be saved."""
    asked = threading.Event()

    def note(*_: object) -> None:
        if asked.is_set():
            raise KeyboardInterrupt
        asked.set()

    with contextlib.ExitStack() as stack:
        if wanted and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, note))
        yield asked
