"""`xgnn train`, and the accuracy that the papers' settings reach on Cora."""

import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from xgnn import checkpoint
from xgnn.cli import main, recipe
from xgnn.cli.train import accuracy, fit, make_trainer
from xgnn.data import planetoid

OTHER = {"jax": "torch", "torch": "jax"}
every_framework = pytest.mark.parametrize("framework", OTHER)


@pytest.fixture(autouse=True)
def _as_users_run_jax():
    with jax.enable_x64(False):
        yield


@every_framework
@pytest.mark.parametrize(("model", "lowest"), [("gcn", 0.81), ("gat", 0.82)])
def test_cora(shared_data, framework, model, lowest):
    data = planetoid(shared_data / "Planetoid", "Cora")
    scores = []
    for seed in range(5):
        trainer = make_trainer(framework, model, data, seed)
        fit(trainer, data, recipe.MODELS[model].epochs)
        scores.append(accuracy(trainer.logits(), data, data.test_mask))
    print(f"{model} in {framework}: {np.mean(scores):.2%}, from {scores}")
    assert np.mean(scores) >= lowest

    other = make_trainer(OTHER[framework], model, data, 0)
    checkpoint.transfer(trainer.model, other.model)
    assert_allclose(other.logits(), trainer.logits(), 0, 1e-5)


def reported_accuracy(text):
    return float(re.search(r"Test accuracy: ([\d.]+)%", text)[1])


@every_framework
@pytest.mark.parametrize("model", recipe.MODELS)
def test_train_save_and_load_in_the_other_framework(capsys, tmp_path, framework, model):
    common, path = ["train", "--model", model, "--framework"], str(tmp_path / "weights")
    assert main([*common, framework, "--epochs", "40", "--save", path]) == 0
    trained = capsys.readouterr().out
    assert re.search(r"34 nodes.*Epoch +20.*Epoch +40.*Kernels: native C.*group x", trained, re.S)
    assert reported_accuracy(trained) > 60
    assert main([*common, OTHER[framework], "--epochs", "0", "--load", path]) == 0
    assert reported_accuracy(capsys.readouterr().out) == reported_accuracy(trained)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--data", "nowhere"], "nowhere"),
        (["--load", "absent"], "No such file.*absent"),
        (["--load", "notes"], "notes is not a checkpoint"),
        (["--save", "."], "is a folder"),
        (["--save", "notes/weights"], "cannot be written"),
    ],
)
def test_errors_come_before_training(capsys, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("not weights")
    assert main(["train", "--framework", "torch", *arguments]) == 1
    out, err = capsys.readouterr()
    assert re.match(f"xgnn: error: .*{message}", err)
    assert "Epoch" not in out
