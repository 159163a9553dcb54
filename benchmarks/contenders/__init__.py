"""The table of contenders. Only the process that times one imports its module."""

from importlib.util import find_spec
from typing import Literal, NamedTuple


class Contender(NamedTuple):
    name: str
    role: Literal["xgnn", "peer", "floor"]
    framework: Literal["torch", "jax", "scipy"]
    tasks: str  # "module:name" of its `Tasks`
    needs: tuple[str, ...] = ()  # packages besides the framework

    @property
    def title(self) -> str:
        return _TITLES.get(self.name, f"`{self.name}`")

    def missing_packages(self) -> list[str]:
        return [name for name in (self.framework, *self.needs) if find_spec(name) is None]


_TITLES = {
    "pyg": "eager PyG",
    "pyg-csr": "PyG with CSR",
    "pyg-compiled": "compiled PyG",
    "dgl": "DGL",
}
_TITLES |= {"jraph": "jraph", "jraphx": "jraphx", "scipy": "SciPy", "scipy-unsorted": "SciPy"}
_IN = "benchmarks.contenders."
_PYG, _FLAX = ("torch_geometric",), ("flax", "optax")

CONTENDERS = {
    contender.name: contender
    for contender in [
        Contender("xgnn-torch", "xgnn", "torch", _IN + "xgnn_torch:TASKS"),
        Contender("xgnn-jax", "xgnn", "jax", _IN + "xgnn_jax:TASKS", _FLAX),
        Contender("pyg", "peer", "torch", _IN + "pyg:EDGE_INDEX", _PYG),
        Contender("pyg-csr", "peer", "torch", _IN + "pyg:CSR", _PYG),
        Contender("pyg-compiled", "peer", "torch", _IN + "pyg:COMPILED", _PYG),
        Contender("dgl", "peer", "torch", _IN + "dgl:TASKS", ("dgl",)),
        Contender("embedding_bag", "peer", "torch", _IN + "plain_torch:EMBEDDING_BAG"),
        Contender("torch.sparse", "peer", "torch", _IN + "plain_torch:SPARSE"),
        Contender("index_add", "peer", "torch", _IN + "plain_torch:INDEX_ADD"),
        Contender("jax.ops", "peer", "jax", _IN + "plain_jax:SEGMENTS", _FLAX),
        Contender("jraph", "peer", "jax", _IN + "jraph:TASKS", ("jraph", *_FLAX)),
        Contender("jraphx", "peer", "jax", _IN + "jraphx:TASKS", ("jraphx", *_FLAX)),
        Contender("scipy", "peer", "scipy", _IN + "scipy:TASKS"),
        Contender("scipy-unsorted", "peer", "scipy", _IN + "scipy:UNSORTED"),
        Contender("dense-torch", "floor", "torch", _IN + "plain_torch:DENSE"),
        Contender("dense-jax", "floor", "jax", _IN + "plain_jax:DENSE", _FLAX),
    ]
}
