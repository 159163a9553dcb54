"""The layouts of PyG's earlier releases, as today's layers hold the same weights.

Where the earlier layer had another formula, its conversion says so and converts nothing.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Shapes, is_float
from xgnn.spec.buffers import COUNTER


class NoPlace(ValueError):
    """A value that the target's layer cannot hold."""


@dataclass
class Held(dict[str, NDArray[Any]]):
    """One module's arrays by their relative names. A conversion edits it to suit the target."""

    shapes: Shapes  # the target's
    settings: Mapping[str, Any]  # the target's
    are_moments: bool  # the arrays are an optimizer's, and not the weights

    def is_older(self, name: str) -> bool:
        return name in self and name not in self.shapes

    def move(self, **moves: str) -> None:
        """Changes the first part of names that the target lacks, unless the new name is taken."""
        for name in list(filter(self.is_older, self)):
            start, dot, rest = name.partition(".")
            if start in moves and moves[start] + dot + rest not in self:
                self[moves[start] + dot + rest] = self.pop(name)

    def transpose(self, name: str, new: str) -> None:
        """PyG 1 multiplied by a matrix [in, out], where today's layer has a linear map."""
        if self.is_older(name) and new not in self:
            self[new] = self.pop(name).T

    def numbered(self, pattern: str) -> list[NDArray[Any]]:
        """Takes out the arrays whose names are the pattern with 0, 1, 2 and so on."""
        found: list[NDArray[Any]] = []
        while pattern.format(len(found)) in self:
            found.append(self.pop(pattern.format(len(found))))
        return found


def _arma(held: Held) -> None:
    if "ws.0" in held:
        if held.settings.get("flow") != "target_to_source":
            raise NoPlace(
                "this ARMAConv of PyG 1.5 or older sent its messages from target to source; make "
                "it with flow='target_to_source'"
            )
        first, *later = held.numbered("ws.{}")
        stacks, _, width = first.shape
        unused = np.zeros((stacks, width, width), first.dtype)  # by a single layer
        held |= {"init_weight": first, "weight": np.stack(later or [unused])}
        held["root_weight"] = np.stack(held.numbered("vs.{}"))
        if biases := held.numbered("bias.{}"):
            held["bias"] = np.stack(biases)
    # With a width of -1, PyG gives a single or shared layer a second slice, and never reads it.
    has_one = held.settings.get("num_layers") == 1 or held.settings.get("shared_weights")
    if has_one and len(held.get("bias", ())) == 1 and len(held["root_weight"]) == 2:
        held["root_weight"] = held["root_weight"][:1]


def _cg(held: Held) -> None:
    """The norm was there even with `batch_norm=False`, and then counted no batch."""
    if held.is_older(f"bn.{COUNTER}") and held[f"bn.{COUNTER}"] == 0:
        for name in [name for name in held if name.startswith("bn.")]:
            del held[name]


def _cheb(held: Held) -> None:
    if held.is_older("weight") and held["weight"].ndim == 3:
        held |= {f"lins.{k}.weight": x.T for k, x in enumerate(held.pop("weight"))}


def _gat(held: Held) -> None:
    held.transpose("weight", "lin.weight")
    if held.is_older("att") and "lin.weight" in held:
        held["att_dst"], held["att_src"] = np.split(held.pop("att"), 2, -1)
    held.move(lin_l="lin_src", lin_r="lin_dst", att_l="att_src", att_r="att_dst")
    held.move(att_j="att_src", att_i="att_dst")
    if "lin.weight" in held.shapes and "lin.weight" not in held and "lin_src.weight" in held:
        held["lin.weight"] = source = held.pop("lin_src.weight")
        if not np.array_equal(source, held.pop("lin_dst.weight", source), equal_nan=True):
            raise NoPlace("lin_src and lin_dst differ; make the GATConv with a pair of in_channels")


def _graph(held: Held) -> None:
    if held.is_older("weight") and "lin.weight" in held:
        if held.settings.get("aggr") not in ("sum", "mean"):
            raise NoPlace(
                "this GraphConv of PyG 1.5 or older applied its weight before it aggregated, which "
                "today's layer equals only with aggr='add' or 'mean'"
            )
        held["lin_root.weight"] = held.pop("lin.weight")
        held.transpose("weight", "lin_rel.weight")
        held.move(lin="lin_rel")
    held.move(lin_l="lin_rel", lin_r="lin_root")


def _layer_norm(held: Held) -> None:
    """PyG 1 had one weight and one bias for all the channels."""
    for name in [name for name, x in held.items() if x.shape == (1,)]:
        held[name] = np.broadcast_to(held[name], held.shapes.get(name) or (1,))


def _rgcn(held: Held) -> None:
    if "basis" in held and held.settings.get("aggr") != "sum":
        raise NoPlace(
            "this RGCNConv of PyG 1.5 or older summed its messages; make it with aggr='add'. If "
            "its edge_norm gave each relation's mean, rename basis to weight and att to comp"
        )
    held.move(basis="weight", att="comp")


def _sag(held: Held) -> None:
    """Older releases take the scores as they are, and newer ones multiply them by a weight."""
    if "select.weight" in held.shapes and "select.weight" not in held:
        dtype = next((x.dtype for x in held.values() if is_float(x.dtype)), np.float32)
        held["select.weight"] = np.full((1, 1), 0 if held.are_moments else 1, dtype)


def _sage(held: Held) -> None:
    if held.is_older("weight"):
        shape = held.shapes.get("lin_l.weight")
        if shape is None or len(held["weight"]) != 2 * shape[1]:
            raise NoPlace(
                "a SAGEConv of PyG 1.4 or older is today's layer only if it had concat=True, and "
                "then needs in_channels to be given. Any other took the mean over self-loops too: "
                "add those to the edges, make it with root_weight=False, and load its weight, "
                "transposed, and its bias into lin_l"
            )
        held["lin_r.weight"], held["lin_l.weight"] = np.split(held.pop("weight").T, 2, 1)
        held.move(bias="lin_l.bias")
    held.move(lin_rel="lin_l", lin_root="lin_r")


def _tag(held: Held) -> None:
    if held.is_older("lin.weight"):  # one map of all the hops, side by side
        hops = np.split(held.pop("lin.weight"), held.settings["K"] + 1, 1)
        held |= {f"lins.{k}.weight": x for k, x in enumerate(hops)}
        held.move(lin="lins.0")
    if held.is_older("lins.0.bias") and "bias" not in held:
        # Biases that are added have equal gradients, and so equal moments.
        first, *others = held.numbered("lins.{}.bias")
        held["bias"] = first if held.are_moments else sum(others, first)


def _transformer(held: Held) -> None:
    """Without `edge_dim`, PyG 1.6 held a `Linear(1, 1)` that it never called."""
    if held.is_older("lin_edge.bias") and held["lin_edge.weight"].shape == (1, 1):
        del held["lin_edge.weight"], held["lin_edge.bias"]


_OF_A_NORM = ("weight", "bias", "running_mean", "running_var", COUNTER)
CONVERSIONS: dict[str, Callable[[Held], None]] = {
    "gnn.ARMAConv": _arma,
    "gnn.BatchNorm": lambda held: held.move(**{name: f"module.{name}" for name in _OF_A_NORM}),
    "gnn.CGConv": _cg,
    "gnn.ChebConv": _cheb,
    "gnn.FastRGCNConv": _rgcn,
    "gnn.GATConv": _gat,
    "gnn.GCNConv": lambda held: held.transpose("weight", "lin.weight"),
    "gnn.GENConv": lambda held: held.move(t="aggr_module.t", p="aggr_module.p"),
    "gnn.GMMConv": lambda held: held.transpose("root", "root.weight"),
    "gnn.GraphConv": _graph,
    "gnn.LayerNorm": _layer_norm,
    "gnn.NNConv": lambda held: held.transpose("root", "lin.weight"),
    "gnn.RGCNConv": _rgcn,
    "gnn.SAGEConv": _sage,
    "gnn.SAGPooling": _sag,
    "gnn.SplineConv": lambda held: held.transpose("root", "lin.weight"),
    "gnn.TAGConv": _tag,
    "gnn.TopKPooling": lambda held: held.move(weight="select.weight"),
    "gnn.TransformerConv": _transformer,
}
