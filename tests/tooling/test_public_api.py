"""The API reference has every public name, and the generated files are those of today's source."""

import runpy
import subprocess
import sys
from pathlib import Path

import griffe
import pytest

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools" / "site" / "public_api.py"))


@pytest.fixture(scope="module")
def tree():
    extensions = griffe.load_extensions(TOOL["PublicAPI"]())
    return griffe.load("xgnn", search_paths=[ROOT], extensions=extensions, submodules=False)


def test_every_public_name_has_a_docstring_and_a_page(tree):
    pages = "".join(page.read_text() for page in ROOT.glob("docs/api/**/*.md")).splitlines()
    for path in TOOL["MODULES"]:
        assert tree.modules_collection[path].docstring, path
        for name, member in TOOL["exports"](path):
            found = tree.modules_collection[f"{path}.{name}"]
            assert found.docstring or TOOL["is_type_alias"](name, member), found.path
            home = found.canonical_path.rpartition(".")[0]
            # The layers are on a page for each kind, where `make docs` looks for each one.
            assert f"::: {home}" in pages or home == "xgnn.layers", found.path


def test_a_spec_is_described_as_its_module_is_used(tree):
    def names(function):
        return [parameter.name for parameter in function.parameters]

    assert names(tree["layers.GCNConv"])[:2] == ["in_channels", "out_channels"]
    call = tree["layers.GCNConv"].extra["xgnn"]["call"]
    assert names(call) == ["x", "edge_index", "edge_weight"]
    assert names(tree["layers.GAE.recon_loss"])[0] == "z"
    assert "parts" not in tree["layers.GCNConv"].members
    assert tree["flax.GCNConv"].canonical_path == "xgnn.layers.GCNConv"
    assert tree["layers.GCNConv"].extra["xgnn"]["is_in_hosts"]
    assert not tree["layers.MessagePassing"].extra["xgnn"]["is_in_hosts"]  # theirs is no spec


def test_the_table_of_pygs_names_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "pyg_names.py"))
    assert tool["PAGE"].read_text() == tool["page"](), "run tools/pyg_names.py"


def test_the_stubs_are_current_and_type_check(tmp_path):
    tool = runpy.run_path(str(ROOT / "tools" / "write_stubs.py"))
    for name in tool["host_names"]():
        assert tool["path_of"](name).read_text() == tool["stub"](name), "run tools/write_stubs.py"

    (tmp_path / "use.py").write_text(
        "from xgnn.torch import GINConv, PNAConv\nGINConv(abs, train_eps=True)\nPNAConv(4, '8')\n"
    )
    (tmp_path / "xgnn" / "torch").mkdir(parents=True)
    (tmp_path / "xgnn" / "torch" / "__init__.pyi").symlink_to(tool["path_of"]("torch"))
    (tmp_path / "xgnn" / "__init__.py").touch()
    mypy = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "use.py"]
    report = subprocess.run(mypy, cwd=tmp_path, capture_output=True, text=True).stdout
    assert 'use.py:3: error: Argument 2 to "PNAConv" has incompatible type "str"' in report
    assert "use.py:2" not in report
