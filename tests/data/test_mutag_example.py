"""examples/gin_mutag.py, which trains on the loader's batches in both frameworks."""

import itertools
import runpy
from pathlib import Path

import jax
import numpy as np
import pytest

import xgnn.data

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("framework", ["torch", "jax"])]


@pytest.fixture
def mutag(shared_data):
    with jax.enable_x64(False):
        yield xgnn.data.tu(shared_data / "TU", "MUTAG")


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gin_mutag.py"))


def test_gin_learns_in_a_few_epochs(script, mutag, framework):
    """The two classes are as large among the unseen graphs, so a guess scores a half."""
    by_class = sorted(mutag, key=lambda graph: graph.y[0])
    seen, unseen = by_class[16:-16], by_class[:16] + by_class[-16:]
    epochs = itertools.islice(script[f"in_{framework}"](seen, unseen, 0), 12)
    scores = (np.stack(list(epochs)) == np.repeat([0, 1], 16)).mean(1)
    print(scores)
    assert scores.max() >= 0.75


@pytest.mark.full
def test_gin_on_mutag(script, mutag, framework):
    score = script["accuracy"](mutag, script[f"in_{framework}"])
    print(f"MUTAG in {framework}: {score:.1%}")
    assert score >= 0.85
