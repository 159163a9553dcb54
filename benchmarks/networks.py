"""The networks of the training steps, and their initial weights under PyG's names."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from benchmarks.graphs import Values

CLASSES = 16
HEADS = 8
LEARNING_RATE = 0.01
ATOM_TYPES, GIN_LAYERS, MOLECULE_CLASSES = 7, 5, 2  # the first and the last are MUTAG's


class Kind(NamedTuple):
    linears: tuple[str, ...]
    biases: tuple[str, ...]
    attention_vectors: tuple[str, ...] = ()
    has_heads: bool = False
    adds_loops: bool = False


_TRANSFORMER = ("lin_key", "lin_query", "lin_value", "lin_skip")
KINDS = {
    "GCNConv": Kind(("lin",), ("bias",), adds_loops=True),
    "SAGEConv": Kind(("lin_l", "lin_r"), ("lin_l.bias",)),
    "GATConv": Kind(("lin",), ("bias",), ("att_src", "att_dst"), True, True),
    "GATv2Conv": Kind(
        ("lin_l", "lin_r"), ("lin_l.bias", "lin_r.bias", "bias"), ("att",), True, True
    ),
    "FastRGCNConv": Kind((), ()),
    "TransformerConv": Kind(_TRANSFORMER, tuple(f"{n}.bias" for n in _TRANSFORMER), (), True),
}


@dataclass(frozen=True)
class Conv:
    """One layer. `name` is its class in PyG."""

    name: str
    in_channels: int
    out_channels: int  # of one head
    heads: int
    dropout: float
    weights: dict[str, Values]
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def kind(self) -> Kind:
        return KINDS[self.name]

    def build(self, library: Any, **options: Any) -> Any:
        """The layer, with fresh weights, from a library that has PyG's signatures."""
        if self.kind.has_heads:
            options = {"heads": self.heads, "dropout": self.dropout, **options}
        return getattr(library, self.name)(
            self.in_channels, self.out_channels, **self.options, **options
        )


def network(
    name: str, width: int, dropout: float, features: int | None = None, classes: int = CLASSES
) -> list[Conv]:
    """Layers from `features` or `width` to `width`, rounded up to whole heads, and to `classes`."""
    kind, rng = KINDS[name], np.random.default_rng(0)

    def conv(fan_in: int, out: int, heads: int) -> Conv:
        shapes: dict[str, tuple[int, ...]] = {
            **{f"{linear}.weight": (heads * out, fan_in) for linear in kind.linears},
            **dict.fromkeys(kind.biases, (heads * out,)),
            **dict.fromkeys(kind.attention_vectors, (1, heads, out)),
        }
        weights = {
            key: rng.normal(0, shape[-1] ** -0.5, shape).astype(np.float32)
            for key, shape in shapes.items()
        }
        return Conv(name, fan_in, out, heads, dropout, weights)

    heads = HEADS if kind.has_heads else 1
    out = -(-width // heads)
    return [conv(features or width, out, heads), conv(heads * out, classes, 1)]


def relational(num_nodes: int, relations: int, width: int) -> list[Conv]:
    """The network for AIFB: no features, 30 bases, and 4 classes."""
    rng, options = np.random.default_rng(0), {"num_relations": relations, "num_bases": 30}

    def conv(fan_in: int, out: int) -> Conv:
        shapes = {
            "weight": (30, fan_in, out),
            "comp": (relations, 30),
            "root": (fan_in, out),
            "bias": (out,),
        }
        weights = {k: rng.normal(0, 0.2, shape).astype(np.float32) for k, shape in shapes.items()}
        return Conv("FastRGCNConv", fan_in, out, 1, 0.0, weights, options)

    return [conv(num_nodes, width), conv(width, 4)]


def classifier(width: int) -> dict[str, Values]:
    """The weights of a `gin` with BatchNorm, the `norm` after its last layer, and a `head`."""
    rng = np.random.default_rng(0)

    def linear(name: str, fan_in: int, out: int) -> dict[str, Values]:
        shapes = {f"{name}.weight": (out, fan_in), f"{name}.bias": (out,)}
        return {k: rng.normal(0, fan_in**-0.5, s).astype(np.float32) for k, s in shapes.items()}

    def norm(name: str) -> dict[str, Values]:
        starts = {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}
        found = {f"{name}.module.{k}": np.full(width, v, np.float32) for k, v in starts.items()}
        return found | {f"{name}.module.num_batches_tracked": np.array(0)}

    weights = linear("head", width, MOLECULE_CLASSES)
    weights["head.weight"] /= 20  # a sum over about 20 atoms would saturate the softmax
    for i in range(GIN_LAYERS):
        conv = f"gin.convs.{i}"
        weights[f"{conv}.eps"] = np.zeros(1, np.float32)
        weights |= linear(f"{conv}.nn.lins.0", width if i else ATOM_TYPES, width)
        weights |= norm(f"{conv}.nn.norms.0") | linear(f"{conv}.nn.lins.1", width, width)
        weights |= norm(f"gin.norms.{i}" if i < GIN_LAYERS - 1 else "norm")
    return weights
