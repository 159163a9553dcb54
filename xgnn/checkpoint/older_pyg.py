"""The layouts of PyG's earlier releases, as today's layers hold the same weights.

Each function takes one module's arrays by their inner names. Where the earlier layer had another
formula, it says so and converts nothing.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from xgnn.checkpoint.contents import COUNTER, NoPlace, Weights, is_float


class Target(NamedTuple):
    """The module that is to take the arrays."""

    shapes: Mapping[str, tuple[int, ...] | None]  # by inner name; None for a lazy weight
    settings: Mapping[str, Any]
    takes_moments: bool  # the arrays are an optimizer's, and not the weights


def _moved(old: Weights, target: Target, **moves: str) -> Weights:
    """With each name that the target lacks under its present start, if that is free."""
    for name in [name for name in old if name not in target.shapes]:
        start, dot, rest = name.partition(".")
        if start in moves and moves[start] + dot + rest not in old:
            old[moves[start] + dot + rest] = old.pop(name)
    return old


def _is_older(name: str, old: Weights, target: Target) -> bool:
    return name in old and name not in target.shapes


def _transposed(name: str, new: str) -> Callable[[Weights, Target], Weights]:
    """PyG 1 multiplied by a matrix [in, out], where today's layer has a linear map."""

    def convert(old: Weights, target: Target) -> Weights:
        if _is_older(name, old, target) and new not in old:
            old[new] = old.pop(name).T
        return old

    return convert


def _numbered(old: Weights, pattern: str) -> list[np.ndarray]:
    """Takes out the arrays whose names are the pattern with 0, 1, 2 and so on."""
    found: list[np.ndarray] = []
    while pattern.format(len(found)) in old:
        found.append(old.pop(pattern.format(len(found))))
    return found


def _arma(old: Weights, target: Target) -> Weights:
    if "ws.0" in old:
        first, *later = _numbered(old, "ws.{}")
        stacks, _, width = first.shape
        unused = np.zeros((stacks, width, width), first.dtype)  # by a single layer
        old |= {"init_weight": first, "weight": np.stack(later or [unused])}
        old["root_weight"] = np.stack(_numbered(old, "vs.{}"))
        if biases := _numbered(old, "bias.{}"):
            old["bias"] = np.stack(biases)
    # With a width of -1, PyG gives a single or shared layer a second slice, and never reads it.
    has_one = target.settings.get("num_layers") == 1 or target.settings.get("shared_weights")
    if has_one and len(old.get("bias", ())) == 1 and len(old["root_weight"]) == 2:
        old["root_weight"] = old["root_weight"][:1]
    return old


def _batch_norm(old: Weights, target: Target) -> Weights:
    names = ("weight", "bias", "running_mean", "running_var", COUNTER)
    return _moved(old, target, **{name: f"module.{name}" for name in names})


def _cg(old: Weights, target: Target) -> Weights:
    """The norm was there even with `batch_norm=False`, and then counted no batch."""
    if _is_older(f"bn.{COUNTER}", old, target) and old[f"bn.{COUNTER}"] == 0:
        return {name: x for name, x in old.items() if not name.startswith("bn.")}
    return old


def _cheb(old: Weights, target: Target) -> Weights:
    if _is_older("weight", old, target) and old["weight"].ndim == 3:
        old |= {f"lins.{k}.weight": x.T for k, x in enumerate(old.pop("weight"))}
    return old


def _gat(old: Weights, target: Target) -> Weights:
    old = _transposed("weight", "lin.weight")(old, target)
    if _is_older("att", old, target) and "lin.weight" in old:
        old["att_dst"], old["att_src"] = np.split(old.pop("att"), 2, -1)
    old = _moved(old, target, lin_l="lin_src", lin_r="lin_dst", att_l="att_src", att_r="att_dst")
    old = _moved(old, target, att_j="att_src", att_i="att_dst")
    source = old.get("lin_src.weight")
    if "lin.weight" in target.shapes and "lin.weight" not in old and source is not None:
        if not np.array_equal(source, old.pop("lin_dst.weight", source), equal_nan=True):
            raise NoPlace("lin_src and lin_dst differ; make the GATConv with a pair of in_channels")
        old["lin.weight"] = old.pop("lin_src.weight")
    return old


def _graph(old: Weights, target: Target) -> Weights:
    if _is_older("weight", old, target) and "lin.weight" in old:
        if target.settings.get("aggr") not in ("sum", "mean"):
            raise NoPlace(
                "this GraphConv of PyG 1.5 or older applied its weight before it aggregated, which "
                "today's layer equals only with aggr='add' or 'mean'"
            )
        old["lin_rel.weight"], old["lin_root.weight"] = old.pop("weight").T, old.pop("lin.weight")
        if "lin.bias" in old:
            old["lin_rel.bias"] = old.pop("lin.bias")
    return _moved(old, target, lin_l="lin_rel", lin_r="lin_root")


def _layer_norm(old: Weights, target: Target) -> Weights:
    """PyG 1 had one weight and one bias for all the channels."""
    return {
        name: np.broadcast_to(x, target.shapes.get(name) or (1,)) if x.shape == (1,) else x
        for name, x in old.items()
    }


def _rgcn(old: Weights, target: Target) -> Weights:
    if "basis" in old and target.settings.get("aggr") != "sum":
        raise NoPlace(
            "this RGCNConv of PyG 1.5 or older summed its messages; make it with aggr='add'. If "
            "its edge_norm gave each relation's mean, rename basis to weight and att to comp"
        )
    return _moved(old, target, basis="weight", att="comp")


def _sag(old: Weights, target: Target) -> Weights:
    """Older releases take the scores as they are, and newer ones multiply them by a weight."""
    if "select.weight" in target.shapes and "select.weight" not in old:
        dtype = next((x.dtype for x in old.values() if is_float(x.dtype)), np.float32)
        old["select.weight"] = np.full((1, 1), 0 if target.takes_moments else 1, dtype)
    return old


def _sage(old: Weights, target: Target) -> Weights:
    if _is_older("weight", old, target):
        shape = target.shapes.get("lin_l.weight")
        if shape is None or len(old["weight"]) != 2 * shape[1]:
            raise NoPlace(
                "a SAGEConv of PyG 1.4 or older is today's layer only if it had concat=True, and "
                "then needs in_channels to be given. Any other took the mean over self-loops too: "
                "add those to the edges, make it with root_weight=False, and load its weight, "
                "transposed, and its bias into lin_l"
            )
        old["lin_r.weight"], old["lin_l.weight"] = np.split(old.pop("weight").T, 2, 1)
        old = _moved(old, target, bias="lin_l.bias")
    return _moved(old, target, lin_rel="lin_l", lin_root="lin_r")


def _tag(old: Weights, target: Target) -> Weights:
    if _is_older("lin.weight", old, target):  # one map of all the hops, side by side
        hops = np.split(old.pop("lin.weight"), target.settings["K"] + 1, 1)
        old |= {f"lins.{k}.weight": x for k, x in enumerate(hops)}
        if "lin.bias" in old:
            old["bias"] = old.pop("lin.bias")
    if _is_older("lins.0.bias", old, target) and "bias" not in old:
        # Biases that are added have equal gradients, and so equal moments.
        first, *others = _numbered(old, "lins.{}.bias")
        old["bias"] = first if target.takes_moments else sum(others, first)
    return old


def _transformer(old: Weights, target: Target) -> Weights:
    """Without `edge_dim`, PyG 1.6 held a `Linear(1, 1)` that it never called."""
    if _is_older("lin_edge.bias", old, target) and old["lin_edge.weight"].shape == (1, 1):
        del old["lin_edge.weight"], old["lin_edge.bias"]
    return old


CONVERSIONS: dict[str, Callable[[Weights, Target], Weights]] = {
    "gnn.ARMAConv": _arma,
    "gnn.BatchNorm": _batch_norm,
    "gnn.CGConv": _cg,
    "gnn.ChebConv": _cheb,
    "gnn.FastRGCNConv": _rgcn,
    "gnn.GATConv": _gat,
    "gnn.GCNConv": _transposed("weight", "lin.weight"),
    "gnn.GENConv": lambda old, target: _moved(old, target, t="aggr_module.t", p="aggr_module.p"),
    "gnn.GMMConv": _transposed("root", "root.weight"),
    "gnn.GraphConv": _graph,
    "gnn.LayerNorm": _layer_norm,
    "gnn.NNConv": _transposed("root", "lin.weight"),
    "gnn.RGCNConv": _rgcn,
    "gnn.SAGEConv": _sage,
    "gnn.SAGPooling": _sag,
    "gnn.SplineConv": _transposed("root", "lin.weight"),
    "gnn.TAGConv": _tag,
    "gnn.TopKPooling": lambda old, target: _moved(old, target, weight="select.weight"),
    "gnn.TransformerConv": _transformer,
}
