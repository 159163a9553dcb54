"""Train a two-layer classifier of nodes or of graphs.

It prints the split, the progress and the test accuracy, and keeps the weights
of the epoch with the lowest validation loss.

examples:
  xgnn train
  xgnn train --data data/Planetoid/Cora --model gat --save gat.safetensors
  xgnn train --data edges.csv --features nodes.csv --undirected
"""

import argparse
import copy
import importlib
import importlib.util
import os
import time
from pathlib import Path

import numpy as np
from scipy.special import log_softmax
from tqdm import tqdm

from xgnn import checkpoint
from xgnn.checkpoint import files
from xgnn.checkpoint.models import weights_of
from xgnn.cli.train import progress, recipe, sources
from xgnn.cli.train.splits import Masks
from xgnn.cli.train.tasks import Floats, GraphTask, NodeTask, Task
from xgnn.data import Data
from xgnn.files.atomic import is_same_file
from xgnn.kernels import library

_NEEDS = {"jax": ("jax", "flax", "optax"), "torch": ("torch",)}
_SAVE_SECONDS = 2.0  # at least; and saving takes at most a tenth of the time


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--framework",
        choices=_NEEDS,
        help="the framework to train in (default: the first of these that is installed)",
    )
    add(
        "--model",
        choices=recipe.MODELS,
        type=str.lower,
        default="gcn",
        help="the convolution of both layers (default: gcn)",
    )
    sources.add_arguments(parser)
    add(
        "--split",
        type=_count,
        metavar="N",
        help="which split to use, if the data set has several (default: 0)",
    )
    add(
        "--save",
        metavar="FILE",
        help="write the trained weights to this checkpoint, in the format that its extension "
        "names (default: safetensors)",
    )
    add(
        "--load",
        metavar="FILE",
        help="start from the weights in this checkpoint, which either framework may have saved",
    )
    add(
        "--resume",
        action="store_true",
        help="continue an interrupted run from FILE.resume, which a run with --save FILE keeps",
    )
    add(
        "--epochs",
        type=_count,
        help="the number of epochs; 0 only evaluates (default: 200, or 500 with attention)",
    )
    add(
        "--seed",
        type=_count,
        default=0,
        help="the seed of the weights, the dropout and the batches (default: 0)",
    )


def _missing(framework: str) -> list[str]:
    return [name for name in _NEEDS[framework] if importlib.util.find_spec(name) is None]


def make_trainer(
    framework: str, model: str, data: Data, seed: int, standardise: bool = False
) -> Task:
    if missing := _missing(framework):
        raise ImportError(
            f"--framework {framework} needs {', '.join(missing)}; "
            f"run: pip install {' '.join(missing)}"
        )
    pads = framework == "jax"
    task = NodeTask(data, standardise) if data.batch is None else GraphTask(data, pads, seed)
    trainers = importlib.import_module(f"xgnn.cli.train.{framework}_trainer")
    task.start(trainers.Trainer(task.spec(model), seed))
    return task


def accuracy(logits: Floats, data: Data, mask: Masks) -> float:
    return float((logits.argmax(1) == data.y)[mask].mean()) if mask.any() else float("nan")


def cross_entropy(logits: Floats, data: Data, mask: Masks) -> float:
    chosen = log_softmax(logits[mask], 1)[np.arange(mask.sum()), data.y[mask]]
    return -float(chosen.mean()) if mask.any() else float("nan")


def fit(
    task: Task,
    data: Data,
    epochs: int,
    state: Path | None = None,
    done: progress.Progress | None = None,
) -> None:
    """Trains, and keeps the weights of the epoch with the lowest validation loss.

    From time to time, and when it is interrupted, it writes its progress to `state`.
    """
    done, start = done or progress.Progress(), time.perf_counter()
    due, remaining = start, range(done.epoch + 1, epochs + 1)
    bar = tqdm(remaining, "Training", epochs, initial=done.epoch, unit="epoch", disable=None)
    with bar, progress.held_interrupts(state is not None) as interrupted:
        for done.epoch in bar:
            loss, logits = task.train(done.epoch), task.logits()
            if not np.isfinite(loss):
                raise ValueError(
                    f"the loss is {loss} in epoch {done.epoch}; scale the features and the weights"
                )
            if (validation := cross_entropy(logits, data, data.val_mask)) < done.lowest:
                done.lowest, done.best_epoch = validation, done.epoch
                done.best = copy.deepcopy(weights_of(task.model))
            if done.epoch % 20 == 0 or done.epoch == epochs:
                score = accuracy(logits, data, data.val_mask)
                bar.write(f"Epoch {done.epoch:4}: loss {loss:.4f}, validation accuracy {score:.1%}")
            stops, now = interrupted.is_set(), time.perf_counter()
            if state is not None and (stops or now >= due):
                progress.save(state, task, done)
                due = now + max(_SAVE_SECONDS, 10 * (time.perf_counter() - now))
            if stops:
                bar.write(f"Stopped after epoch {done.epoch}; add --resume to go on")
                raise KeyboardInterrupt
    print(f"Trained for {time.perf_counter() - start:.1f} s")
    if done.best is not None:
        checkpoint.transfer(done.best, task.model)
        print(f"Kept epoch {done.best_epoch}, which had the lowest validation loss")


def _check_save(arguments: argparse.Namespace) -> None:
    """Runs before training, so that neither the trained weights nor the user's data are lost."""
    path = Path(name := arguments.save).resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir():
        raise ValueError(f"--save {name} is a folder; give the name of a file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"--save {name} cannot be written: {folder} is not a writable folder")
    for flag in ("data", "features", "labels"):
        if (given := vars(arguments)[flag]) and is_same_file(Path(given).expanduser(), path):
            raise ValueError(f"--save {name} would write over --{flag}; choose another file")
    files.format_to_write(name)


def kernels_that_ran() -> str:
    targets = {"cpu": f"CPU ({library.cpu_level()})", "cuda": "CUDA"}
    lines = [
        f"native {targets[target]}: " + ", ".join(f"{name} x{n}" for name, n in counts.items())
        for target, counts in library.runs().items()
    ]
    return "; ".join(lines) or "none; the portable form ran"


def run(arguments: argparse.Namespace) -> int:
    framework = arguments.framework or min(_NEEDS, key=lambda name: bool(_missing(name)))
    state = None if arguments.save is None else Path(f"{arguments.save}.resume")
    if arguments.save is not None:
        _check_save(arguments)
    elif arguments.resume:
        raise ValueError("--resume needs the --save FILE of the run to go on with")
    given, is_built_in, splits, unused = sources.read(arguments)
    task = make_trainer(framework, arguments.model, given, arguments.seed, not is_built_in)
    print(f"Data: {arguments.data or 'the karate club'}, with {task.summary}")
    trainer, data, done = task.trainer, task.labels, None
    train, val, test = (int(x.sum()) for x in (data.train_mask, data.val_mask, data.test_mask))
    if unused:
        print(f"Not used: {', '.join(unused[:12])}{' and more' * (len(unused) > 12)}")
    which = f" (--split {arguments.split or 0}, of 0 to {splits - 1})" * (splits > 1)
    print(f"Split: {train:,} for training, {val:,} for validation and {test:,} for testing{which}")
    print(f"Model: {arguments.model} in {framework} {trainer.version} on {trainer.device}")
    if state is not None and state.exists() and arguments.resume:
        done = progress.restore(state, task)
        trainer.reseed((arguments.seed + 7919 * done.epoch) % 2**31)
        print(f"Resumed after epoch {done.epoch}")
    elif arguments.load is not None:
        checkpoint.load(task.model, arguments.load)
        print(f"Loaded {arguments.load}")
    if arguments.resume and done is None:
        print(f"There is no {state} to resume from, so training starts at epoch 1")

    if arguments.epochs != 0:
        if state is not None and state.exists() and done is None:
            print(
                f"Moved the state of an interrupted run to {progress.set_aside(state)}; "
                f"to go on with that run, rename it to {state} and add --resume"
            )
        fit(task, data, arguments.epochs or recipe.MODELS[arguments.model].epochs, state, done)
    print(f"Test accuracy: {accuracy(task.logits(), data, data.test_mask):.1%}")
    print(f"Kernels: {kernels_that_ran()}")
    if state is not None:
        checkpoint.save(task.model, arguments.save)
        print(f"Saved {arguments.save}")
        if arguments.epochs != 0:
            state.unlink(missing_ok=True)
    return 0
