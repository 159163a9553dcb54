"""What is pickled today names only public packages, so that any file may move."""

import importlib
import io
import pickle
import subprocess
import sys
import typing

import jax
import numpy as np
import torch
from flax import nnx
from release import own_layers
from release.archive import FILES, needs_jax, stored
from support.backends import optional
from support.layer_table import ROWS

import xgnn
from xgnn.spec.hosts import host_names

PACKAGES = ["checkpoint", "data", "distributed", "layers", "ops", "spec", "transforms"]
PACKAGES += ["data.torch", "metrics"]
PUBLIC = ["xgnn", *(f"xgnn.{name}" for name in [*PACKAGES, "torch.scatter", *host_names()])]


def private_names(value):
    """Those that loading its pickle looks up."""
    found = set()

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("xgnn") and (module not in PUBLIC or name.startswith("_")):
                found.add(f"{module}.{name}")
            return super().find_class(module, name)

    Reader(io.BytesIO(pickle.dumps(value))).load()
    return found


def exports():
    packages = map(importlib.import_module, PUBLIC)
    members = [(name, getattr(package, name)) for package in packages for name in package.__all__]
    # custom_calls gives names of kernels, and is of no use in a model.
    return [member for name, member in members if callable(member) and name != "custom_calls"]


def test_a_private_name_is_noticed():
    assert private_names(xgnn.files.names.publish) == {"xgnn.files.names.publish"}


def test_public_classes_and_functions():
    assert not private_names(exports())


def test_a_name_does_not_depend_on_what_was_imported():
    """A pool makes a `Data`, in a program that may never import `xgnn.data`."""
    script = "import pickle, xgnn.spec as s; print(pickle.dumps([s.Data, s.Shard], 0))"
    content = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "cxgnn.data\\nData" in content and "cxgnn.distributed\\nShard" in content


def test_annotations_are_found_in_the_public_packages():
    for member in exports():
        if isinstance(member, type) and not issubclass(member, torch.nn.Module | nnx.Module):
            typing.get_type_hints(member)


def test_every_layer():
    specs = [row.spec for row in ROWS] + [own_layers.every_part(5)]
    assert not private_names([xgnn.torch.module(spec) for spec in specs])


def test_every_layer_in_equinox():
    eqx, key = optional("equinox"), jax.random.key(0)
    specs = [*{row.name: row.spec for row in ROWS}.values(), xgnn.layers.Linear(-1, 2)]
    make = eqx.nn.make_with_state(xgnn.equinox.module)
    assert not private_names([eqx.filter_eval_shape(make, spec, key=key) for spec in specs])


@needs_jax
def test_all_that_the_release_pickled():
    """Every host's modules, the records and the loaders. One case of each layer will do."""
    by_kind = {name.partition("-")[0] + name.rpartition("/")[2]: name for name in FILES}
    assert not private_names([stored(name) for name in by_kind.values() if name.endswith(".pkl")])


def test_what_fresh_data_holds():
    edges = np.array([[0, 1, 2], [1, 2, 0]])
    data = xgnn.data.Data(x={"a": np.ones((3, 2))}, edge_index=edges)
    loader = xgnn.data.DataLoader([data] * 3, 2, kinds={"x": "node"}, pad=True)
    partition = xgnn.distributed.Partition(edges, 3, 2)
    assert not private_names([loader, list(loader), partition, partition.shard()])


def test_a_layer_that_has_cached_its_edges():
    layer = xgnn.torch.GCNConv(2, 2, cached=True)
    layer(torch.ones(3, 2), torch.tensor([[0, 1], [1, 2]]))
    assert not private_names(layer)


def test_the_code_of_a_traced_module():
    """fx pickles its imports as source."""
    content = pickle.dumps(torch.fx.symbolic_trace(own_layers.TorchNet()))
    assert b"from xgnn.ops import relu" in content
    assert b"from xgnn.layers import global_mean_pool" in content
