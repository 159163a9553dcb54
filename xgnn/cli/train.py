"""Train a two-layer node classifier."""

import argparse
import copy
import importlib
import importlib.util
import os
import time
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import log_softmax
from tqdm import tqdm

from xgnn import checkpoint
from xgnn.checkpoint.models import weights_of
from xgnn.cli import recipe
from xgnn.data import Data, karate_club
from xgnn.data.folder import read_folder
from xgnn.graph import Array
from xgnn.kernels import library

_NEEDS = {"jax": ("jax", "flax", "optax"), "torch": ("torch",)}


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--framework", choices=_NEEDS, help="default: the first of these that is installed")
    add("--model", choices=recipe.MODELS, type=str.lower, default="gcn", help="default: gcn")
    add("--data", metavar="DIR", help="a data set's own folder; default: Zachary's karate club")
    add("--save", metavar="FILE", help="write the weights to this checkpoint")
    add("--load", metavar="FILE", help="start from this checkpoint, made in either framework")
    add("--epochs", type=_count, help="default: 200, or 500 with attention; 0 only evaluates")
    add("--seed", type=_count, default=0, help="default: 0")


def _missing(framework: str) -> list[str]:
    return [name for name in _NEEDS[framework] if importlib.util.find_spec(name) is None]


def make_trainer(framework: str, model: str, data: Data, seed: int) -> Any:
    if missing := _missing(framework):
        raise ImportError(
            f"--framework {framework} needs {', '.join(missing)}; "
            f"run: pip install {' '.join(missing)}"
        )
    spec = recipe.Classifier(model, data.num_features, data.num_classes)
    trainers = importlib.import_module(f"xgnn.cli.{framework}_trainer")
    return trainers.Trainer(spec, recipe.Problem.of(data), seed)


def accuracy(logits: Array, data: Data, mask: Array) -> float:
    return float((logits.argmax(1) == data.y)[mask].mean()) if mask.any() else float("nan")


def cross_entropy(logits: Array, data: Data, mask: Array) -> float:
    chosen = log_softmax(logits[mask], 1)[np.arange(mask.sum()), data.y[mask]]
    return -float(chosen.mean()) if mask.any() else float("nan")


def fit(trainer: Any, data: Data, epochs: int) -> None:
    """Trains, and keeps the weights of the epoch with the lowest validation loss."""
    start, lowest, best = time.perf_counter(), float("inf"), None
    with tqdm(range(1, epochs + 1), "Training", unit="epoch", disable=None) as progress:
        for epoch in progress:
            loss, logits = trainer.step(), trainer.logits()
            if (validation := cross_entropy(logits, data, data.val_mask)) < lowest:
                lowest, best = validation, (epoch, copy.deepcopy(weights_of(trainer.model)))
            if epoch % 20 == 0 or epoch == epochs:
                score = accuracy(logits, data, data.val_mask)
                progress.write(f"Epoch {epoch:4}: loss {loss:.4f}, validation accuracy {score:.1%}")
    print(f"Trained for {time.perf_counter() - start:.1f} s")
    if best is not None:
        checkpoint.transfer(best[1], trainer.model)
        print(f"Kept epoch {best[0]}, which had the lowest validation loss")


def _check_writable(name: str) -> None:
    """Before training, so that its result is not lost."""
    path = Path(name).resolve()
    folder = next(parent for parent in path.parents if parent.exists())
    if path.is_dir():
        raise ValueError(f"--save {name} is a folder; give the name of a file")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"--save {name} cannot be written: {folder} is not a writable folder")


def kernels_that_ran() -> str:
    targets = {"cpu": f"CPU ({library.cpu_level()})", "cuda": "CUDA"}
    lines = [
        f"native {targets[target]}: " + ", ".join(f"{name} x{n}" for name, n in counts.items())
        for target, counts in library.runs().items()
    ]
    return "; ".join(lines) or "none; the portable form ran"


def run(arguments: argparse.Namespace) -> int:
    framework = arguments.framework or min(_NEEDS, key=lambda name: bool(_missing(name)))
    if arguments.save is not None:
        _check_writable(arguments.save)
    data = karate_club() if arguments.data is None else read_folder(arguments.data)
    print(
        f"Data: {arguments.data or 'the karate club'}, with {data.num_nodes:,} nodes, "
        f"{data.num_edges:,} edges, {data.num_features:,} features and {data.num_classes} classes"
    )
    trainer = make_trainer(framework, arguments.model, data, arguments.seed)
    print(f"Model: {arguments.model} in {framework} {trainer.version} on {trainer.device}")
    if arguments.load is not None:
        checkpoint.load(trainer.model, arguments.load)
        print(f"Loaded {arguments.load}")

    if arguments.epochs != 0:
        fit(trainer, data, arguments.epochs or recipe.MODELS[arguments.model].epochs)
    print(f"Test accuracy: {accuracy(trainer.logits(), data, data.test_mask):.1%}")
    print(f"Kernels: {kernels_that_ran()}")
    if arguments.save is not None:
        checkpoint.save(trainer.model, arguments.save)
        print(f"Saved {arguments.save}")
    return 0
