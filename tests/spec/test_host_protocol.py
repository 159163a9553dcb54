"""A host is one folder: a new one gets every layer and checkpoints with no edit elsewhere."""

import ast
import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import xgnn
from xgnn import checkpoint
from xgnn.spec import hosts

# A library of modules, and its host.
FILES = {
    "bricks.py": """
class Brick:
    pass

class Affine(Brick):
    def __init__(self, weight):
        self.weight = weight

    def __call__(self, x):
        return x @ self.weight.T
""",
    "more/bricks/host.toml": 'module = "bricks.Brick"\nmodel = "a brick"',
    "more/bricks/__init__.py": """
from xgnn import layers
from xgnn.bricks.host import module, module_class
from xgnn.spec.hosting import add_layers

__all__ = ["module"]
__all__ += add_layers(__name__, layers, module_class)
""",
    "more/bricks/host.py": """
import functools

import bricks
import torch

from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.arrays import like
from xgnn.spec.hosting import build_parts, generated_class
from xgnn.spec.hosts import Host
from xgnn.spec.slots import Slots, joined

class SpecModule(bricks.Brick):
    runs_a_spec, training, note = True, False, None

    def __init__(self, *args, _spec=None, **options):
        def make(path, part):
            if isinstance(part, Parameter | Buffer):
                return torch.zeros(part.shape)
            return module(part) if isinstance(part, Layer) else part

        self.spec = _spec or self.spec_type(*args, **options)
        vars(self).update(build_parts(self.spec, "bricks", make))

    def __call__(self, *args, **kwargs):
        return self.spec.forward(self, *args, **kwargs)

@functools.cache
def module_class(spec_type):
    return generated_class(spec_type, "bricks", SpecModule)

def module(spec):
    return module_class(type(spec))(_spec=spec)

class Bricks(Host):
    name, kinds = "bricks", {"Affine": "Linear"}

    def build(self, spec, arrays, rngs):
        return module(spec)

    def modules(self, model, inputs=None, path=""):
        found = {path: model}
        for name, part in vars(model).items():
            if isinstance(part, bricks.Brick):
                found |= self.modules(part, path=joined(path, name))
        return found

    def slots(self, model):
        places = {
            joined(path, name): (vars(brick), name)
            for path, brick in self.modules(model).items()
            for name, x in vars(brick).items()
            if torch.is_tensor(x)
        }

        def replace(weights):
            for name, (fields, field) in places.items():
                fields[field] = like(fields[field], weights[name])
            return model

        return Slots({name: fields[field] for name, (fields, field) in places.items()}, replace, [])

    def run(self, model, args, kwargs, note):
        return model(*args, **kwargs)

HOST = Bricks()
""",
}


@pytest.fixture
def bricks(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(xgnn, "__path__", [*xgnn.__path__, str(tmp_path / "more")])
    hosts._declared.cache_clear()
    yield importlib.import_module("bricks")
    hosts._declared.cache_clear()
    vars(xgnn).pop("bricks", None)
    for name in ("bricks", "xgnn.bricks", "xgnn.bricks.host"):
        sys.modules.pop(name, None)


def test_a_native_model_finds_its_host(bricks):
    from flax import nnx

    source, target = nnx.Linear(3, 3, use_bias=False, rngs=nnx.Rngs(0)), bricks.Affine(torch.eye(3))
    assert "xgnn.bricks" not in sys.modules
    np.testing.assert_array_equal(checkpoint.transfer(source, target).weight.T, source.kernel[...])
    with pytest.raises(ValueError, match="is a Embedding, but a Linear"):
        checkpoint.transfer(torch.nn.Embedding(3, 3), target)
    with pytest.raises(TypeError, match="is a bricks module, but the layer is made for torch"):
        xgnn.torch.GINConv(target)


def test_a_new_host_has_the_layers_and_the_checkpoints(bricks, tmp_path):
    source, inputs = xgnn.torch.SAGEConv(3, 2), (torch.randn(3, 3), torch.tensor([[0, 1], [1, 2]]))
    checkpoint.save(checkpoint.transfer(source, xgnn.bricks.SAGEConv(3, 2)), tmp_path / "model")
    for host in ("bricks", "torch"):
        assert checkpoint.verify(source, checkpoint.rebuild(tmp_path / "model", host), *inputs)


def names_in(path):
    """What a file imports, and its dotted strings, which may be keys of `sys.modules`."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (start + alias.name for alias in node.names)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"\w+(\.\w+)+", str(node.value)):
            yield str(node.value)


def test_only_its_host_knows_a_library_of_modules():
    """Arrays, optimizers and file formats are the same whichever host uses them."""
    root, libraries = Path(xgnn.__file__).parent, tuple(map(hosts.library_of, hosts.host_names()))
    found = {
        (path.name, name)
        for folder in ("spec", "layers", "checkpoint")
        for path in (root / folder).rglob("*.py")
        for name in names_in(path)
        if name.startswith(libraries) and "formats" not in path.parts
    }
    assert found == {("arrays.py", "torch.nn.parameter"), ("optax_state.py", "flax.nnx")}
