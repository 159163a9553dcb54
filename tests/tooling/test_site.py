"""The hooks of the documentation site. `make docs` installs what they need."""

import logging
import runpy
from pathlib import Path
from types import SimpleNamespace

import griffe
import pytest

markdown = pytest.importorskip("markdown", reason="run make docs first")
pytest.importorskip("mkdocs", reason="run make docs first")

SITE = Path(__file__).parents[2] / "tools" / "site"


def hook(name):
    return SimpleNamespace(**runpy.run_path(str(SITE / f"{name}.py")))


def page(path):
    return SimpleNamespace(file=SimpleNamespace(src_uri=path))


def with_formulas(text):
    options = {"pymdownx.arithmatex": {"generic": True}}
    html = markdown.markdown(text, extensions=[*options], extension_configs=options)
    return hook("formulas").on_page_content(html, page=page("a.md"))


def test_formulas_become_mathml(caplog):
    aligned = r"\begin{aligned} [a] &= \frac{1}{2} \\ b &< \{c\} \end{aligned}"
    html = with_formulas(f"Inline $x_i$ and `$HOME`.\n\n$$\n{aligned}\n$$")
    assert "<msub><mi>x</mi><mi>i</mi></msub>" in html and "<code>$HOME</code>" in html
    assert 'display="block"' in html and html.count("<mtr>") == 2
    assert not caplog.records


@pytest.mark.parametrize(
    "text", [r"$\summ x$", r"$\frac{a}{b$", r"$\left( x$", "$x^$", "$a & b$", "Text\n$$\nx\n$$"]
)
def test_a_bad_formula_fails_a_strict_build(text, caplog):
    with_formulas(text)
    assert {record.levelno for record in caplog.records} == {logging.WARNING}


def test_private_paths_are_found():
    extensions = griffe.load_extensions(hook("public_api").PublicAPI())
    tree = griffe.load(
        "xgnn", search_paths=[SITE.parents[1]], extensions=extensions, submodules=False
    )
    public = [
        "xgnn.Graph.to",
        "xgnn.flax.GCNConv",
        "xgnn.layers.conv",
        "xgnn.torch.scatter.scatter",
    ]
    private = ["xgnn.core", "xgnn.layers.conv.gcn_conv.GCNConv", "xgnn/ops/gcn.py"]
    assert [*hook("reference").private_paths(tree, ", ".join(public + private))] == private


@pytest.mark.parametrize(
    ("path", "written", "shown"),
    [
        ("index.md", "[a](docs/api/ops.md#b)", "[a](api/ops.md#b)"),
        ("index.md", "[a](CHANGELOG.md)", "[a](changelog.md)"),
        ("index.md", "[`Makefile`](Makefile)", "`Makefile`"),
        ("index.md", "[a](docs/absent.md)", "[a](docs/absent.md)"),
        ("api/ops.md", "[a](../../README.md)", "[a](../index.md)"),
    ],
)
def test_the_repositorys_links_work_on_the_site(path, written, shown):
    assert hook("root_pages").on_page_markdown(written, page=page(path)) == shown
