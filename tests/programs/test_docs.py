"""The manual's snippets and the examples run as they stand."""

import re
import runpy
import subprocess
import sys
import types
from pathlib import Path

import ase
import jax
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support.backends import slow_among

import xgnn
from xgnn.potentials import Calculator, predict

ROOT = Path(__file__).parents[2]
TUTORIALS = sorted(ROOT.glob("docs/tutorials/*.md"))
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if "```python" in page.read_text() and page not in TUTORIALS
]
SLOW_PAGES = ROOT / "docs" / "tracing.md", ROOT / "docs" / "from-torch.md"


def blocks(text, opening):
    """The fenced blocks that start so, without the indentation of a tab."""
    found = re.findall(rf"^( *)```{opening}[^\n]*\n(.*?)```", text, re.S | re.M)
    return [re.sub(f"(?m)^{indent}", "", block) for indent, block in found]


def without_figures(text):
    """Decimals differ among frameworks and machines. The pages' own asserts bound them."""
    return re.sub(r" *-?\d+\.\d+", " #", text)


@pytest.fixture
def follow(request, tmp_path, monkeypatch, capsys):
    """Runs a page's Python as one program, which must print each block that is titled "Output"."""

    def run(text, name):
        snippets = blocks(text, "python")
        assert snippets
        if any('"data/' in snippet for snippet in snippets):  # so that nothing is downloaded
            (tmp_path / "data").symlink_to(request.getfixturevalue("shared_data"))
        monkeypatch.chdir(tmp_path)
        program = types.ModuleType("docs")
        monkeypatch.setitem(sys.modules, "docs", program)  # PyG looks up a layer's module
        with jax.enable_x64(False):
            for snippet in snippets:
                exec(compile(snippet, name, "exec"), vars(program))
        printed = without_figures(capsys.readouterr().out)
        for output in blocks(text, 'text title="Output"'):
            assert without_figures(output) in printed

    return run


@pytest.mark.parametrize("page", slow_among(PAGES, *SLOW_PAGES), ids=lambda page: page.name)
def test_snippets(page, follow):
    follow(page.read_text(), page.name)


def readings(page):
    """The page as a reader sees it who stays with one framework's tabs."""
    text = page.read_text()
    if '=== "torch"' not in text:
        return [pytest.param(text, page.name, id=page.name)]
    return [
        pytest.param(
            re.sub(rf'^=== "{other}"\n(\n|    .*\n)*', "", text, flags=re.M),
            page.name,
            id=f"{page.name}-{tab}",
        )
        for tab, other in (("torch", "JAX"), ("JAX", "torch"))
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("text", "name"), [row for page in TUTORIALS for row in readings(page)])
def test_tutorials(text, name, follow):
    follow(text, name)


def test_every_link_leads_to_a_file():
    """For those who read in the repository. `make docs` checks the site's links and anchors."""
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`|\$\$.*?\$\$", "", page.read_text(), flags=re.S)
        files = re.findall(r"\]\(([^)#:]+)[#)]", prose)
        broken += [(page.name, file) for file in files if not (page.parent / file).exists()]
    assert not broken


def test_every_example_has_a_test():
    tests = "".join(path.read_text() for path in ROOT.glob("tests/*/test_*.py"))
    examples = [
        path.stem.removesuffix("_torch").removesuffix("_jax") for path in ROOT.glob("examples/*.py")
    ]
    assert not [name for name in examples if name not in tests]


@pytest.mark.slow
def test_the_demo(tmp_path):
    script = ROOT / "examples" / "jax_to_torch.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert "34 of 34 predictions agree" in done.stdout, done.stderr
    assert done.returncode == 0


def example(name):
    return runpy.run_path(str(ROOT / "examples" / name))


@pytest.mark.slow
def test_force_training_is_equal_in_both_frameworks():
    with jax.enable_x64(False):
        in_torch, in_jax = example("forces.py")["losses"]()
    assert_allclose(in_jax, in_torch, 1e-4)
    assert in_torch[-1] < in_torch[0] / 5


@pytest.mark.slow
def test_padding_and_a_skin_change_nothing_in_the_forces_example():
    script = example("forces.py")
    model = xgnn.torch.module(script["Potential"]()).double()

    def results(**options):
        data = script["molecules"](**options).to("cpu")
        data.pos = data.pos.double()
        energy, forces, _ = predict(model, data)
        loss = energy.sum() + forces.square().sum()
        return energy, forces[:60], torch.autograd.grad(loss, [*model.parameters()])

    torch.testing.assert_close(results(padding=9, skin=2.0), results())


def test_the_model_of_the_forces_example_serves_ase():
    """A chain of atoms has twice the energy in a cell that is twice as long."""
    calculator = Calculator(xgnn.torch.module(example("forces.py")["Potential"]()).double())
    chain = ase.Atoms("H", cell=[1.5, 9, 9], pbc=True)
    one, two, alone = map(
        calculator.get_potential_energy, (chain, chain * (2, 1, 1), ase.Atoms("H"))
    )
    assert two == pytest.approx(2 * one) and one != alone


def run_potential(shared_data, folder, name, *options):
    files = [shared_data / "atoms" / f"{name}_{part}.xyz" for part in ("train", "test")]
    with jax.enable_x64(False):
        figures = example("potential.py")["main"]([*map(str, (*files, "--out", folder)), *options])
    _, forces, _, lists, stress, drift = figures.values()
    assert lists == 0 and stress < 1e-8 and (folder / "potential.png").exists()
    return forces, drift


@pytest.mark.slow
def test_a_short_run_of_the_potential(shared_data, tmp_path):
    """A model that gives no forces has an error of about 900 meV/Å."""
    (tmp_path / "atoms").mkdir()
    for part, frames in (("train", 300), ("test", 10)):
        lines = (shared_data / "atoms" / f"ethanol_{part}.xyz").read_text().splitlines(True)
        (tmp_path / "atoms" / f"ethanol_{part}.xyz").write_text("".join(lines[: 11 * frames]))
    options = ["--model", "schnet", "--train-in", "torch", "--epochs", "3", "--steps", "1000"]
    forces, drift = run_potential(tmp_path, tmp_path, "ethanol", *options)
    assert forces < 450 and drift < 0.1


@pytest.mark.full
@pytest.mark.jax_defaults
@pytest.mark.parametrize(
    ("name", "model", "most"),
    [
        ("ethanol", "painn", 12),
        ("ethanol", "schnet", 23),
        ("silicon", "painn", 85),
        ("silicon", "schnet", 120),
    ],
)
def test_the_potential_reaches_its_targets(shared_data, tmp_path, name, model, most):
    forces, drift = run_potential(shared_data, tmp_path, name, "--model", model)
    assert forces < most and drift < 0.1


@pytest.mark.parametrize(
    ("framework", "seeds", "least"),
    [
        pytest.param("torch", 1, 0.85, marks=pytest.mark.slow),
        pytest.param("torch", 5, 0.91, marks=pytest.mark.full),
        pytest.param("jax", 5, 0.91, marks=[pytest.mark.full, pytest.mark.jax_defaults]),
    ],
)
def test_aifb(shared_data, framework, seeds, least):
    script = example("aifb.py")
    scores = script["accuracies"](shared_data / "aifb.npz", script[f"in_{framework}"], seeds)
    print(f"AIFB in {framework}: {np.mean(scores):.2%}, from {scores}")
    assert np.mean(scores) >= least


def recommend(path, *options):
    with jax.enable_x64(False):
        popular, again, ours = example("recommender.py")["main"]([str(path), *options]).values()
    return popular, again, ours


@pytest.mark.parametrize(
    "framework",
    [pytest.param("torch", marks=pytest.mark.slow), pytest.param("jax", marks=pytest.mark.full)],
)
def test_a_short_run_of_the_recommender(shared_data, tmp_path, framework):
    """On 100 households. The model has to learn to come near "buy it again"."""
    year = dict(np.load(shared_data / "purchases.npz"))
    kept = year["household"] < 100
    year |= {name: year[name][kept] for name in ("household", "product", "time")}
    np.savez(path := tmp_path / "purchases.npz", **year)
    popular, again, ours = recommend(
        path, "--framework", framework, "--rounds", "1", "--steps", "60"
    )
    assert ours > 0.9 * again > 1.5 * popular


@pytest.mark.full
@pytest.mark.jax_defaults
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_the_recommender_beats_its_baselines(shared_data, framework):
    popular, again, ours = recommend(shared_data / "purchases.npz", "--framework", framework)
    assert ours > again > popular
