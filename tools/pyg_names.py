"""Writes docs/pyg-names.md: each public name of `torch_geometric.nn`, and what xgnn has for it.

Run it after adding a layer, or after moving to another PyG. A test fails until then.
"""

import importlib
import inspect
from pathlib import Path

import torch_geometric

PAGE = Path(__file__).resolve().parents[1] / "docs" / "pyg-names.md"
# PyG's packages under `torch_geometric.nn`, with the title of each one's table.
PACKAGES = {
    "conv": "Convolutions",
    "aggr": "Aggregations",
    "norm": "Norms",
    "pool": "Pools",
    "unpool": "Pools",
    "dense": "Dense layers",
    "models": "Models",
    "kge": "Knowledge-graph embeddings",
    "attention": "Attention",
    "functional": "Regularisers",
    "inits": "Initialisers",
    "resolver": "Resolvers",
}
# Where a name is looked for, in this order, and what the table then says.
HOMES = {
    "xgnn.layers": "Yes",
    "xgnn.torch.inits": "In `xgnn.torch.inits`",
    "xgnn.metrics": "In `xgnn.metrics`",
}
NOTES = {"Aggregation": "In `xgnn.layers` only, as the base class of your own aggregations"}

# Each reason, with the names that xgnn lacks for it.
GAPS = {
    "It wraps a kernel of cuGraph or dgNN. Use the ordinary layer, which is already fused": (
        "CuGraphGATConv CuGraphRGCNConv CuGraphSAGEConv FusedGATConv"
    ),
    "It wraps faiss or pynndescent. For an exact search, use `knn`, `knn_graph` or "
    "`xgnn.metrics.MIPSKNNIndex`": (
        "KNNIndex L2KNNIndex ApproxL2KNNIndex ApproxMIPSKNNIndex approx_knn approx_knn_graph"
    ),
    "It wraps Captum, which works only with torch": (
        "to_captum_model to_captum_input captum_output_to_dicts"
    ),
    "PyG has deprecated it. Use `AttentionalAggregation`": "GlobalAttention",
    "PyG has deprecated it. Use `SortAggregation`": "global_sort_pool",
    "Use torch's `DistributedDataParallel`, as PyG advises": "DataParallel",
    "It is a decorator for PyG's own use": "deprecated",
    "Pass the name as a layer's `act`, `norm` or `aggr`, and the layer resolves it": (
        "activation_resolver normalization_resolver aggregation_resolver"
    ),
    "Build optimizers and schedules with torch or optax": (
        "optimizer_resolver lr_scheduler_resolver"
    ),
    'Use `ops.silu`, or `act="swish"`': "swish",
    "Pass `batch_size` or `dim_size` to fix a size; see [Padding](padding.md)": "to_fixed_size",
    "Give `Sequential` a function, such as `lambda x: x.reshape(...)`": "Reshape",
    "It works only on torch models. In NNX and Linen, use `tabulate`": "summary",
    "Not written yet: it calls `torch.autograd` itself, to rebuild its inputs or to optimise in a "
    "loop": ("GroupAddRev EquilibriumAggregation"),
    "Not written yet: it keeps a history between calls, for graphs that change in time": (
        "TGNMemory RENet"
    ),
    "Not written yet: it needs triplets of atoms or spherical harmonics. "
    "xgnn has [`SchNet` and `PaiNN`](potentials.md)": "DimeNet DimeNetPlusPlus GNNFF ViSNet",
    "Not written yet: it is used with weights that PyG downloads": "GPSE GPSENodeEncoder",
    "Not written yet: it needs connected components": "ClusterPooling",
    "Not written yet: it needs walks along a path of types": "MetaPath2Vec",
    "Not written yet: it rewrites a torch model with fx. xgnn has `to_hetero`": (
        "to_hetero_with_bases"
    ),
    "Not written yet: few models use it": (
        "LCMAggregation PatchTransformerAggregation MemPooling HeteroJumpingKnowledge SignedGCN "
        "RECT_L LINKX MaskLabel PMLP NeuralFingerprint LPFormer SGFormer Polynormer "
        "ARLinkPredictor QFormer SGFormerAttention PolynormerAttention PositionalEncoding "
        "TemporalEncoding bro gini"
    ),
}

_INTRODUCTION = """\
<!-- Written by tools/pyg_names.py. Do not edit. -->

# PyG's names

xgnn has {found} of the {total} public names in `torch_geometric.nn` of PyG {version}. "Yes" \
means that you can import the name from `xgnn.torch`, `xgnn.flax`, `xgnn.linen` and `xgnn.equinox`.

If xgnn lacks a layer, you can keep PyG's version in a torch model, beside xgnn's layers. \
[`accelerate`][xgnn.torch.accelerate] runs that layer's messages on xgnn, and \
[`from_torch`](from-torch.md) moves most such models to JAX."""


def _public(package: str) -> list[str]:
    module = importlib.import_module(f"torch_geometric.nn.{package}")
    own = [name for name, x in vars(module).items() if inspect.getmodule(x) is module]
    return list(getattr(module, "__all__", own))


def names() -> dict[str, str]:
    """Each name, with the title of its table."""
    found = {name: title for package, title in PACKAGES.items() for name in _public(package)}
    members = vars(importlib.import_module("torch_geometric.nn"))
    others = [name for name, x in members.items() if name[0] != "_" and not inspect.ismodule(x)]
    return found | {name: "Others" for name in others if name not in found}


def home_of(name: str) -> str | None:
    return next((home for home in HOMES if name in importlib.import_module(home).__all__), None)


def row(name: str, reason: str | None) -> str:
    if home := home_of(name):
        return f"| [`{name}`][{home}.{name}] | {NOTES.get(name, HOMES[home])} |"
    return f"| `{name}` | **No.** {reason} |"


def page() -> str:
    titles = names()
    reasons = {name: reason for reason, listed in GAPS.items() for name in listed.split()}
    if wrong := {name for name in titles if not home_of(name)} ^ set(reasons):
        raise ValueError(f"GAPS must list just the names that xgnn lacks; see {sorted(wrong)}")
    found, version = len(titles) - len(reasons), torch_geometric.__version__
    blocks = [_INTRODUCTION.format(found=found, total=len(titles), version=version)]
    for title in dict.fromkeys(titles.values()):
        lines = ["| PyG | In xgnn |", "|---|---|"]
        for name in sorted((name for name in titles if titles[name] == title), key=str.lower):
            lines.append(row(name, reasons.get(name)))
        blocks += [f"## {title}", "\n".join(lines)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
