"""The manual's snippets and the examples run as they stand."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.backends import slow_among

ROOT = Path(__file__).parents[2]
TRACING = ROOT / "docs" / "tracing.md"
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", slow_among(PAGES, TRACING), ids=lambda page: page.name)
def test_snippets(page, shared_data, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(shared_data)  # so that nothing is downloaded
    monkeypatch.chdir(tmp_path)
    snippets, scope = (
        re.findall(r"```python\n(.*?)```", page.read_text(), re.S),
        {"__name__": "docs"},
    )
    assert snippets
    with jax.enable_x64(False):
        for snippet in snippets:
            exec(compile(snippet, page.name, "exec"), scope)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken, reached, pages = [], set(), [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    for page in pages:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose):
            target = (page.parent / file).resolve() if file else page
            reached.add(target)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert not broken
    assert reached >= set(pages[1:])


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
