"""A built-in layer uses only what a user's layer may use."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

from xgnn import layers

ROOT = Path(layers.__file__).parent
PUBLIC = ("xgnn", "xgnn.ops", "xgnn.spec", "xgnn.spec.options")
SCREEN = 50  # lines


def is_exported(module, name):
    """The packages inside `xgnn.layers` export all that they import."""
    if module in PUBLIC:
        return name in importlib.import_module(module).__all__
    if not module.startswith("xgnn.layers."):
        return False
    return name[0] != "_" and name in vars(getattr(layers, module.split(".")[2]))


def private_names(source):
    used = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            used += [(node.module, alias.name) for alias in node.names]
        elif isinstance(node, ast.Import):
            used += [(alias.name, "") for alias in node.names]
        elif isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "ops":
            used.append(("xgnn.ops", node.attr))
        elif isinstance(node, ast.Attribute) and node.attr in ("by_source", "by_target"):
            used.append(("xgnn.Graph", node.attr))
    ours = [pair for pair in used if pair[0].split(".")[0] in ("xgnn", "torch", "jax", "flax")]
    return {".".join(pair) for pair in ours if not is_exported(*pair)}


def test_no_layer_uses_a_private_name():
    files = [path for path in ROOT.glob("*/*.py") if path.name != "__init__.py"]
    assert len(files) > 60
    assert not {path.name: found for path in files if (found := private_names(path.read_text()))}


@pytest.mark.parametrize(
    "source",
    [
        "from xgnn.ops.frameworks import namespace",
        "from xgnn.layers.conv.gat_conv import _dots",
        "import torch",
        "ops.frameworks.namespace(x=x)",
        "graph.by_target.index",
    ],
)
def test_a_private_name_is_noticed(source):
    assert private_names(source)


@pytest.mark.parametrize("spec", [layers.GCNConv, layers.GATConv])
def test_it_fits_on_a_screen(spec):
    """Its whole file, but for the docstring of its class and the imports."""
    source = Path(inspect.getfile(spec.parts)).read_text()
    code = source[source.index("\nclass ") :].replace(spec.__doc__, "")
    assert len(code.strip().splitlines()) <= SCREEN
