"""DGL, with int32 indices and every sparse format built beforehand, except for a fresh batch."""

from functools import partial

import dgl
import dgl.nn
import torch
from dgl import DGLGraph, ops
from torch import Tensor, nn

from benchmarks.contenders.batches_torch import sampled_step
from benchmarks.contenders.in_torch import kernel, loaded, put, step
from benchmarks.graphs import Edges
from benchmarks.networks import Conv
from benchmarks.problem import Problem, Tasks, Trial, Unsupported


def _build(source: Tensor, target: Tensor, num_nodes: int) -> DGLGraph:
    graph = dgl.graph((source, target), num_nodes=num_nodes)
    graph.create_formats_()
    return graph


def _check_device(p: Problem) -> None:
    try:
        dgl.graph(([0], [0])).to(p.device)
    except dgl.DGLError as error:
        raise Unsupported(f"this build of DGL does not run on {p.device}") from error


def _graph(p: Problem, edges: Edges | None = None) -> DGLGraph:
    _check_device(p)
    return _build(*put(p, (edges or p.edges).index, torch.int32), p.num_nodes)


def _construction(p: Problem) -> Trial:
    _check_device(p)
    inputs = *put(p, p.edge_index(), torch.int32), p.num_nodes
    return kernel(p, _build, *inputs, read=lambda graph: ops.copy_u_sum(graph, put(p, p.x())))


def _parameter(conv: Conv, key: str) -> nn.Parameter:
    return nn.Parameter(torch.tensor(conv.weights[key]))


class _GCN(nn.Module):
    """GraphConv with a cached normalisation. Its own recounts the degrees at each call."""

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        sizes = conv.in_channels, conv.out_channels
        layer = dgl.nn.GraphConv(*sizes, norm="none", bias=False, allow_zero_in_degree=True)
        self.layer = loaded(layer, {"weight": conv.weights["lin.weight"].T})
        self.bias = _parameter(conv, "bias")
        self.scale: Tensor | None = None

    def forward(self, x: Tensor, graph: DGLGraph) -> Tensor:
        if self.scale is None:
            self.scale = graph.in_degrees().float().rsqrt()[:, None]
        return torch.addcmul(self.bias, self.layer(graph, x * self.scale), self.scale)


class _Stock(nn.Module):
    """One of DGL's layers. `names` maps its keys to PyG's; a bias that it lacks is added."""

    def __init__(self, conv: Conv, layer: nn.Module, names: dict[str, str]) -> None:
        super().__init__()
        self.layer = loaded(layer, {own: conv.weights[key] for own, key in names.items()})
        lacks_bias = "bias" in conv.weights and "bias" not in names
        self.bias = _parameter(conv, "bias") if lacks_bias else None

    def forward(self, x: Tensor, graph: DGLGraph) -> Tensor:
        out = self.layer(graph, x).flatten(1)
        return out if self.bias is None else out + self.bias


def _sage(conv: Conv) -> nn.Module:
    names = {
        "fc_neigh.weight": "lin_l.weight",
        "fc_self.weight": "lin_r.weight",
        "fc_self.bias": "lin_l.bias",
    }
    return _Stock(conv, dgl.nn.SAGEConv(conv.in_channels, conv.out_channels, "mean"), names)


def _attention(layer: type[nn.Module], names: dict[str, str], conv: Conv) -> nn.Module:
    sizes = conv.in_channels, conv.out_channels, conv.heads
    return _Stock(conv, layer(*sizes, attn_drop=conv.dropout, allow_zero_in_degree=True), names)


class _Transformer(nn.Module):
    """DGL has no such layer, so this one is written on its operators."""

    def __init__(self, conv: Conv) -> None:
        super().__init__()
        self.heads, self.dropout = conv.heads, nn.Dropout(conv.dropout)
        for name in conv.kind.linears:
            self.add_module(name, nn.Linear(conv.in_channels, conv.heads * conv.out_channels))
        loaded(self, conv.weights)

    def forward(self, x: Tensor, graph: DGLGraph) -> Tensor:
        maps = self.lin_key, self.lin_query, self.lin_value
        key, query, value = (linear(x).unflatten(1, (self.heads, -1)) for linear in maps)
        scores = ops.u_dot_v(graph, key, query * key.shape[-1] ** -0.5)
        weights = self.dropout(ops.edge_softmax(graph, scores))
        return ops.u_mul_e_sum(graph, value, weights).flatten(1) + self.lin_skip(x)


_GAT = {"fc.weight": "lin.weight", "attn_l": "att_src", "attn_r": "att_dst", "bias": "bias"}
_GATV2 = {
    "fc_src.weight": "lin_l.weight",
    "fc_src.bias": "lin_l.bias",
    "fc_dst.weight": "lin_r.weight",
    "fc_dst.bias": "lin_r.bias",
    "attn": "att",
}
_LAYERS = {
    "GCNConv": _GCN,
    "SAGEConv": _sage,
    "GATConv": partial(_attention, dgl.nn.GATConv, _GAT),
    "GATv2Conv": partial(_attention, dgl.nn.GATv2Conv, _GATV2),
    "TransformerConv": _Transformer,
}


def _sampled_step(p: Problem) -> Trial:
    def graph_of(edge_index: Tensor, num_nodes: int) -> DGLGraph:
        return dgl.graph(tuple(edge_index.int()), num_nodes=num_nodes)

    _check_device(p)
    return sampled_step(p, [_sage(conv) for conv in p.convs()], graph_of)


TASKS: Tasks = {
    "spmm sum": lambda p: kernel(p, ops.copy_u_sum, _graph(p), put(p, p.x())),
    "spmm max": lambda p: kernel(p, ops.copy_u_max, _graph(p), put(p, p.x())),
    "sddmm": lambda p: kernel(p, ops.u_dot_v, _graph(p), put(p, p.x()), put(p, p.x_target())),
    "aggregate": lambda p: kernel(p, ops.copy_e_sum, _graph(p), put(p, p.messages())),
    "edge softmax": lambda p: kernel(p, ops.edge_softmax, _graph(p), put(p, p.scores())),
    "graph": _construction,
    "step": lambda p: step(p, [_LAYERS[c.name](c) for c in p.convs()], _graph(p, p.layer_edges())),
    "sampled step": _sampled_step,
}
