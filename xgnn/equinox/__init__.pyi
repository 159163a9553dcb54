# Written by tools/write_stubs.py. Do not edit.
# mypy: disable-error-code="override"
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import equinox.nn
import jax
import numpy

from xgnn import Graph, Layer
from xgnn.core.arrays import Features
from xgnn.core.graph import Adj
from xgnn.data import Data
from xgnn.distributed import Shard
from xgnn.equinox.message_passing import MessagePassing as MessagePassing
from xgnn.equinox.modules import SpecModule, module as module, with_widths as with_widths
from xgnn.layers import (
    GraphsTuple as GraphsTuple,
    avg_pool as avg_pool,
    avg_pool_x as avg_pool_x,
    fps as fps,
    global_add_pool as global_add_pool,
    global_max_pool as global_max_pool,
    global_mean_pool as global_mean_pool,
    graclus as graclus,
    knn as knn,
    knn_graph as knn_graph,
    max_pool as max_pool,
    max_pool_x as max_pool_x,
    radius as radius,
    radius_graph as radius_graph,
    topk as topk,
    voxel_grid as voxel_grid,
)
from xgnn.spec import Array
from xgnn.xla_ffi.lowering import targets

class APPNP(SpecModule):
    """Repeats X' = (1 - alpha) S X' + alpha X, K times from X' = X.

    Gasteiger, Bojchevski and Günnemann 2019, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank". S is the matrix of `GCNConv`, whose call and options this shares. In
    training, each step drops the entries of S with probability `dropout`.
    """

    def __init__(
        self,
        K: int,
        alpha: float,
        dropout: float = 0.0,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class ARMAConv(SpecModule):
    """The mean over stacks of H_T, where H_{t+1} = act(S H_t W_t + dropout(X) V_t + b_t), H_0 = X.

    Bianchi et al. 2021, "Graph Neural Networks with Convolutional ARMA Filters".

    S is D^-1/2 A D^-1/2, with no self-loops. Called as `GCNConv` is.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        num_stacks: the number of parallel stacks.
        num_layers: T.
        shared_weights: whether all steps but the first share W, and all share V and b.
        act: a name, a function, a module or None.
        dropout: the probability that training drops a value of X in the second term.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_stacks: int = 1,
        num_layers: int = 1,
        shared_weights: bool = False,
        act: str | Layer | Callable[..., object] | None = "relu",
        dropout: float = 0.0,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class AttentionalAggregation(SpecModule):
    """sum_i softmax_i(gate_nn(x_i)) nn(x_i), over each group.

    Li et al. 2019, "Graph Matching Networks for Learning the Similarity of Graph Structured
    Objects". Called as any `Aggregation` is.

    Args:
        gate_nn: gives each row one score, or one for each feature of `nn`'s output.
        nn: maps each row, if it is given.
    """

    def __init__(
        self,
        gate_nn: Layer | Callable[..., object],
        nn: Layer | Callable[..., object] | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class BatchNorm(SpecModule):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, for each channel over all nodes.

    Ioffe and Szegedy 2015, "Batch Normalization".

    Called with x [nodes, in_channels] or [nodes, in_channels, length], and optionally batch
    [nodes], in which -1 marks padded nodes. Those are in no statistic.

    Args:
        in_channels: the width of the input.
        eps: what is added to the variance.
        momentum: a batch's share in the running statistics; None averages all batches.
        affine: whether there are a weight and a bias.
        track_running_stats: whether evaluation uses running statistics, not those of its input.
        allow_single_element: whether one node in training uses the running statistics too.
        device: where a torch module starts. The JAX hosts place arrays by JAX's own rules.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        allow_single_element: bool = False,
        device: object = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class BesselBasis(SpecModule):
    """sqrt(2 / cutoff) sin(k pi d / cutoff) / d, for k from 1 to `num_radial`.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It maps distances
    [...] to [..., num_radial], and has its limit at 0.
    """

    def __init__(
        self, cutoff: float = 5.0, num_radial: int = 20, *, key: jax.Array | None = None
    ) -> None: ...
    def __call__(
        self,
        dist: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class CGConv(SpecModule):
    """x'_i = x_i + aggr_j sigmoid(W_f z + b_f) softplus(W_s z + b_s), with z = [x_i, x_j, e_ji].

    Xie and Grossman 2018, "Crystal Graph Convolutional Neural Networks".

    Called with x [nodes, channels] or a pair for sources and targets, the edges, and edge_attr
    [edges, dim] unless `dim` is 0. Returns the shape of the targets' x. `batch` marks padded
    targets with -1.

    Args:
        channels: the width of the input, or of the sources and the targets.
        dim: the width of the edge features.
        aggr: a name, a list or an aggregation.
        batch_norm: whether the aggregate goes through one.
        bias: whether to add b_f and b_s.
    """

    def __init__(
        self,
        channels: int | tuple[int, int],
        dim: int = 0,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        batch_norm: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class ChebConv(SpecModule):
    """X' = sum_{k<K} T_k(2 L / lambda_max - I) X W_k^T + b, for Chebyshev polynomials T_k.

    Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering".

    Called as `GCNConv` is, and optionally with batch and lambda_max. The latter is one number, or
    one for each graph of `batch`. By default it is 2 with a normalization, and otherwise twice the
    largest entry of each graph's L, for which `jax.jit` needs batch_size with a batch.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        K: the number of polynomials.
        normalization: the Laplacian L: "sym" for I - D^-1/2 A D^-1/2, "rw" for I - D^-1 A, or None
            for D - A. A has no self-loops, and D sums it at the sources.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int,
        normalization: str | None = "sym",
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        batch: Array | Shard | None = None,
        lambda_max: Array | float | None = None,
        *,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class CosineCutoff(SpecModule):
    """(cos(pi d / cutoff) + 1) / 2, and 0 from `cutoff` on, where its slope is 0 too.

    Behler and Parrinello 2007, "Generalized Neural-Network Representation of High-Dimensional
    Potential-Energy Surfaces".
    """

    def __init__(self, cutoff: float = 5.0, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        dist: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class DegreeScalerAggregation(SpecModule):
    """Aggregations, each multiplied by each of some functions of the group's size d.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets". Called as any
    `Aggregation` is.

    Args:
        aggr: one aggregation, or a list to join.
        scaler: any of "identity", "amplification" (log(d + 1) over its mean in `deg`), "linear" (d
            over its mean), and their inverses "attenuation" and "inverse_linear".
        deg: the number of training nodes with in-degree 0, 1, 2 and so on.
        train_norm: whether the two means are trained.
        aggr_kwargs: the options of the aggregation, or a list with those of each.
    """

    def __init__(
        self,
        aggr: str | Layer | Callable[..., object] | Sequence[str | Layer | Callable[..., object]],
        scaler: str | Sequence[str],
        deg: Array | Sequence[float],
        train_norm: bool = False,
        aggr_kwargs: Any = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class Dropout(SpecModule):
    """In training, zeroes each value with probability p and scales the rest by 1 / (1 - p).

    Srivastava et al. 2014. A sparse matrix keeps its format and its pattern.
    """

    def __init__(self, p: float = 0.5, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class DynamicEdgeConv(SpecModule):
    """`EdgeConv` over each node's k nearest in the space of the features, itself among them.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] and optionally batch, or a pair of each for sources and targets.
    Under `jax.jit` it needs batch_size only if a norm in `nn` takes statistics for each graph.
    `num_workers` changes nothing.
    """

    def __init__(
        self,
        nn: Layer | Callable[..., object],
        k: int,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "max",
        num_workers: int = 1,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        batch: Features | None = None,
        *,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class EdgeConv(SpecModule):
    """x'_i = aggr_j nn([x_i, x_j - x_i]), over the sources j of i.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Called with x [nodes, features] or a pair for sources and targets, and the edges. `nn` is a spec
    such as `MLP`, a module of the host, or a function. batch and batch_size are as in `GINConv`.
    """

    def __init__(
        self,
        nn: Layer | Callable[..., object],
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "max",
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class Embedding(SpecModule):
    """A trained row for each id, as `torch.nn.Embedding`: from ids [...] to [..., embedding_dim].

    An id of -1 is padding and gives zeros. The row at `padding_idx` starts as zeros, and gets no
    gradient.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        input: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class FastRGCNConv(SpecModule):
    """The same as `RGCNConv`. In PyG the two trade time against memory; here neither has to."""

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GAT(SpecModule):
    """A stack of `GATConv`, or with `v2` of `GATv2Conv`.

    Veličković et al. 2018, "Graph Attention Networks".

    Its call and its options are those of `GCN`, with edge_attr in place of edge_weight. Each
    convolution gets the keyword-only options. The heads share out `hidden_channels`, those that
    give `out_channels` are averaged, and `dropout` applies to the attention weights too.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        dropout: float = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = None,
        norm_kwargs: Mapping[str, Any] | None = None,
        jk: str | None = None,
        *,
        flow: str = "source_to_target",
        v2: bool = False,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: str | float | Sequence[float] | Array = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        num_sampled_nodes_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        num_sampled_edges_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GATConv(SpecModule):
    """x'_i = sum_j a_ij W x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j leaky_relu(<att_src, W x_j> + <att_dst, W x_i> + <att_edge, W_e e_ji>).

    Veličković et al. 2018, "Graph Attention Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, heads * out_channels], or
    [targets, out_channels] without `concat`. With `return_attention_weights=True` it returns that
    and (edge_index, weights [edges, heads]), by a slower route that stores per-edge values.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        edge_dim: the width of the edge features, if there are any.
        fill_value: the features of those loops: a number, edge_dim numbers, or "mean", "add",
            "min", "max" or "mul" of the features of the node's other edges.
        bias: whether to add b.
        residual: whether to add a linear map of x_i.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: str | float | Sequence[float] | Array = "mean",
        bias: bool = True,
        residual: bool = False,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GATv2Conv(SpecModule):
    """x'_i = sum_j a_ij W_l x_j + b, with, for each head and over the sources j of i,

        a_ij = softmax_j <att, leaky_relu(W_l x_j + W_r x_i + W_e e_ji)>.

    Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?". Called as `GATConv`
    is, and the options that are not listed here are the same.

    Args:
        share_weights: whether W_r is W_l.
        bias: whether to add b, and to give W_l and W_r biases.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: str | float | Sequence[float] | Array = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GCN(SpecModule):
    """A stack of `GCNConv`, each of which gets the keyword-only options.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges], and batch and
    batch_size for the norms. Returns [nodes, out_channels]. With a sampled batch's
    num_sampled_nodes_per_hop and num_sampled_edges_per_hop, each layer leaves out one more hop, and
    the output has only the first nodes.

    Args:
        in_channels: the width of the input, or -1.
        hidden_channels: the width between layers.
        num_layers: the number of convolutions.
        out_channels: the width of the output; by default `hidden_channels`.
        dropout: the probability that training drops a hidden feature.
        act, act_first, act_kwargs, norm, norm_kwargs: as in `MLP`.
        jk: a `JumpingKnowledge` mode, or "last"; a linear map then gives the output.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        dropout: float = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = None,
        norm_kwargs: Mapping[str, Any] | None = None,
        jk: str | None = None,
        *,
        flow: str = "source_to_target",
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        num_sampled_nodes_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        num_sampled_edges_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GCN2Conv(SpecModule):
    """X' = ((1 - alpha) S X + alpha X_0) ((1 - beta) I + beta W).

    Chen et al. 2020, "Simple and Deep Graph Convolutional Networks". S is the matrix of `GCNConv`,
    whose options `cached`, `add_self_loops` and `normalize` this shares.

    Called with x and x_0 [nodes, channels], the edges, and optionally edge_weight [edges].

    Args:
        channels: the width of the input and the output.
        alpha: the share of X_0.
        theta, layer: beta is log(theta / layer + 1), or 1 without them.
        shared_weights: whether one W serves both terms.
    """

    def __init__(
        self,
        channels: int,
        alpha: float,
        theta: float | None = None,
        layer: int | None = None,
        shared_weights: bool = True,
        cached: bool = False,
        add_self_loops: bool = True,
        normalize: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        x_0: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GCNConv(SpecModule):
    """X' = D^-1/2 (A + I) D^-1/2 X W^T + b, where D holds the row sums of A + I.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        improved: gives the added self-loops weight 2. As in PyG, only where edges have weights.
        cached: whether eager torch keeps the sorted edges and their normalisation, for as long as
            it is given the same tensors.
        add_self_loops: whether to add I; by default, as `normalize`.
        normalize: whether to multiply by D^-1/2.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GENConv(SpecModule):
    """x'_i = MLP(x_i + aggr_j (relu(x_j + e_ji) + eps)), over the sources j of i.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_attr e and size (sources, targets). Returns [targets, out_channels]. An input of another
    width first goes through a linear map. `batch` marks padded targets with -1.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name, a list or an aggregation; "softmax_sg" is "softmax" with `semi_grad`.
        t, learn_t: `t` and `learn` of `SoftmaxAggregation`.
        p, learn_p: `p` and `learn` of `PowerMeanAggregation`.
        msg_norm: whether the aggregate is scaled to the length of x_i.
        learn_msg_scale: whether a factor of that length is trained.
        norm: that of the MLP: "batch", "layer", "instance" or None.
        num_layers: the depth of the MLP.
        expansion: its hidden width over `out_channels`.
        eps: what is added to each message.
        bias: whether the linear maps have biases.
        edge_dim: the width of the edge features, if it is not `out_channels`.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "softmax",
        t: float = 1.0,
        learn_t: bool = False,
        p: float = 1.0,
        learn_p: bool = False,
        msg_norm: bool = False,
        learn_msg_scale: bool = False,
        norm: str | None = "batch",
        num_layers: int = 2,
        expansion: int = 2,
        eps: float = 1e-07,
        bias: bool = False,
        edge_dim: int | None = None,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GIN(SpecModule):
    """A stack of `GINConv`, each with an `MLP` of two layers.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        dropout: float = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = None,
        norm_kwargs: Mapping[str, Any] | None = None,
        jk: str | None = None,
        *,
        flow: str = "source_to_target",
        eps: float = 0.0,
        train_eps: bool = False,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        num_sampled_nodes_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        num_sampled_edges_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GINConv(SpecModule):
    """x'_i = nn((1 + eps) x_i + sum_j x_j), over the sources j of i.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). batch gives each target's graph, or -1 for padding. It and batch_size
    go to the norms of an `nn` that is a spec. Sparse features stay sparse if `nn` is an `MLP` or a
    `Linear`, and the aggregation a sum or a mean.

    Args:
        nn: a spec such as `MLP`, a module of the host, or a function.
        eps: its value, or its first value.
        train_eps: whether eps is trained.
        aggr: a name, a list or an aggregation, in place of the sum.
    """

    def __init__(
        self,
        nn: Layer | Callable[..., object],
        eps: float = 0.0,
        train_eps: bool = False,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GINEConv(SpecModule):
    """x'_i = nn((1 + eps) x_i + sum_j relu(x_j + e_ji)), over the sources j of i.

    Hu et al. 2020, "Strategies for Pre-training Graph Neural Networks". Called as `GINConv` is,
    with edge_attr e [edges, features] after the edges, and has its options. With an `edge_dim`,
    e_ji goes through a linear map to the width of x_j.
    """

    def __init__(
        self,
        nn: Layer | Callable[..., object],
        eps: float = 0.0,
        train_eps: bool = False,
        edge_dim: int | None = None,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GMMConv(SpecModule):
    """x'_i = W x_i + aggr_j sum_k w_k(e_ji) x_j G_k + b, with Gaussians

        w_k(e) = exp(-sum_d (e_d - mu_kd)^2 / (2 sigma_kd^2)).

    Monti et al. 2017, "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr
    [edges, dim], and optionally size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        dim: the number of pseudo-coordinates of an edge.
        kernel_size: the number of Gaussians.
        separate_gaussians: whether each pair of input and output channels has its own.
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        dim: int,
        kernel_size: int,
        separate_gaussians: bool = False,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        root_weight: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GatedGraphConv(SpecModule):
    """Repeats h_i = GRU(aggr_j e_ji h_j W_l, h_i) for each layer l, from h = x filled with zeros.

    Li et al. 2016, "Gated Graph Sequence Neural Networks".

    Called with x [nodes, at most out_channels], the edges, and optionally edge_weight e [edges].
    Returns [nodes, out_channels]. `bias` is that of the GRU.
    """

    def __init__(
        self,
        out_channels: int,
        num_layers: int,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GaussianSmearing(SpecModule):
    """exp(-((d - c_k) / s)^2 / 2), for centres c_k from `start` to `stop` that lie s apart.

    Schütt et al. 2017, "SchNet". It maps distances [...] to [..., num_gaussians].
    """

    def __init__(
        self,
        start: float = 0.0,
        stop: float = 5.0,
        num_gaussians: int = 50,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        dist: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GraphConv(SpecModule):
    """x'_i = W_rel aggr_j e_ji x_j + b + W_root x_i, over the sources j of i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GraphNetwork(SpecModule):
    """Updates the edges, then the nodes, then the globals of a `GraphsTuple`, ours or jraph's.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    Each function is a spec, a native module, a plain function, or None to change nothing. Nodes and
    edges past the sums of n_node and n_edge are padding, as is an edge with an end of -1.

    It also takes a `Data`, such as a loader's padded batch, and returns one. Its `x`, `edge_attr`
    and `u` are then the nodes, the edges and the globals.

    Args:
        update_edge_fn: takes the edges, their senders', their receivers' and their globals.
        update_node_fn: takes the nodes, the aggregates of their sent and their received edges, and
            their globals.
        update_global_fn: takes the aggregates of the nodes and of the edges, and the globals.
        aggregate_edges_for_nodes_fn, aggregate_nodes_for_globals_fn,
            aggregate_edges_for_globals_fn: each a `reduce` of `ops.aggregate`.
        attention_logit_fn: takes what `update_edge_fn` does, but the new edges, and gives scores
            for a softmax over each receiver.
        attention_reduce_fn: takes the edges and those weights, and gives the edges.
        concatenated_args: whether the functions but the last take their inputs joined into one
            array, as an `MLP` does.
    """

    def __init__(
        self,
        update_edge_fn: Layer | Callable[..., object] | None,
        update_node_fn: Layer | Callable[..., object] | None,
        update_global_fn: Layer | Callable[..., object] | None = None,
        aggregate_edges_for_nodes_fn: str = "sum",
        aggregate_nodes_for_globals_fn: str = "sum",
        aggregate_edges_for_globals_fn: str = "sum",
        *,
        attention_logit_fn: Layer | Callable[..., object] | None = None,
        attention_reduce_fn: Layer | Callable[..., object] | None = None,
        concatenated_args: bool = False,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        graph: GraphsTuple | Data,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GraphNorm(SpecModule):
    """x' = weight c / sqrt(E[c^2] + eps) + bias, with c = x - mean_scale E[x], over each graph.

    Cai et al. 2021, "GraphNorm: A Principled Approach to Accelerating Graph Neural Network
    Training". Called as `LayerNorm` is.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        device: object = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GraphSAGE(SpecModule):
    """A stack of `SAGEConv`.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        dropout: float = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = None,
        norm_kwargs: Mapping[str, Any] | None = None,
        jk: str | None = None,
        *,
        flow: str = "source_to_target",
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        aggr_kwargs: Mapping[str, Any] | None = None,
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        num_sampled_nodes_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        num_sampled_edges_per_hop: Sequence[int]
        | Mapping[str, Sequence[int]]
        | Mapping[tuple[str, str, str], Sequence[int]]
        | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class GraphUNet(SpecModule):
    """GCN layers on the way down through `TopKPooling`, and up again with skip connections.

    Gao and Ji 2019, "Graph U-Nets". Each pool's edges are those of (A + I)^2.

    Called with x [nodes, in_channels], the edges, and optionally batch and edge_weight. Returns
    [nodes, out_channels]. Under `jax.jit` it needs a capacity, and batch_size with a batch. With
    return_needed, a second result has the capacity that each level needed, [depth].

    Args:
        in_channels: the width of the input.
        hidden_channels: the width at every level.
        out_channels: the width of the output.
        depth: the number of pools.
        pool_ratios: the `ratio` of each pool. The last one repeats.
        sum_res: whether a skip connection is added; otherwise it is concatenated.
        act: a name, a module or a function.
        capacity: the most edges after each pool, with one self-loop for each node. The last one
            repeats. If it is given, no shape depends on values, in any framework.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        depth: int,
        pool_ratios: float | Sequence[float] = 0.5,
        sum_res: bool = True,
        act: str | Layer | Callable[..., object] | None = "relu",
        *,
        capacity: int | Sequence[int] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        edge_weight: Array | None = None,
        *,
        batch_size: int | None = None,
        return_needed: bool = False,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class HGTConv(SpecModule):
    """x'_i = g A gelu(sum_j a_ij V x_j W_v) + (1 - g) x_i, where for each head

        a_ij = softmax_j p <Q x_i, K x_j W_k> / sqrt(out_channels / heads).

    A, g, K, Q and V belong to a node type, and W_k, W_v and p to an edge type. x_i is mixed in only
    if it has the output's width. Hu et al. 2020, "Heterogeneous Graph Transformer".

    Called with a dict of x [nodes, in_channels] by node type, and a dict of the edges by (source
    type, relation, target type). Returns a dict of [nodes, out_channels] for the target types.

    Args:
        in_channels: the width of the input, or a dict of them by node type.
        out_channels: the width of the output, which `heads` divides.
        metadata: the node types and the edge types.
        heads: the number of heads.
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[tuple[str, str, str]]],
        heads: int = 1,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[tuple[str, str, str], Adj],
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class HeteroConv(SpecModule):
    """A convolution for each edge type, with their results combined at each target type.

    It is called as the convolutions are, but each argument is a dict by node type or by edge type,
    and a keyword ends in `_dict`. Returns a dict by node type.

    Args:
        convs: a layer for each (source type, relation, target type).
        aggr: "sum", "mean", "min", "max" or "cat"; or None, to stack along axis 1.
    """

    def __init__(
        self,
        convs: Mapping[tuple[str, str, str], Layer | Callable[..., object]],
        aggr: str | None = "sum",
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        *args_dict: object,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
        **kwargs_dict: object,
    ) -> Any: ...

class InstanceNorm(SpecModule):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, for each channel over each graph.

    Ulyanov, Vedaldi and Lempitsky 2016, "Instance Normalization". Called as `LayerNorm` is, and has
    the options of `BatchNorm`. The running statistics average the graphs that have nodes.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        momentum: float = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: object = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class JumpingKnowledge(SpecModule):
    """Combines the outputs of a network's layers, a list of [nodes, channels].

    Xu et al. 2018, "Representation Learning on Graphs with Jumping Knowledge Networks".

    Args:
        mode: "cat"; "max"; or "lstm", a mean weighted by the scores of a bidirectional LSTM.
        channels, num_layers: the width and the number of those outputs, which "lstm" needs.
    """

    def __init__(
        self,
        mode: str,
        channels: int | None = None,
        num_layers: int | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        xs: Sequence[Array],
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class LGConv(SpecModule):
    """X' = S X, with no self-loops; without `normalize`, A X.

    He et al. 2020, "LightGCN". S is D^-1/2 A D^-1/2. Called as `GCNConv` is.
    """

    def __init__(
        self,
        normalize: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class LSTMAggregation(SpecModule):
    """The last output of an LSTM that reads each group's rows in their order.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". Called as
    any `Aggregation` is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        max_num_elements: int | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class LayerNorm(SpecModule):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, over all channels.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    Called with x [nodes, in_channels], and optionally batch [nodes], which gives each node's graph
    or -1 for padding. Under `jax.jit`, a batch needs batch_size.

    Args:
        in_channels: the width of the input.
        eps: what is added to the variance.
        affine: whether there are a weight and a bias.
        mode: whether the statistics are over each "graph" or each "node".
        device: where a torch module starts. The JAX hosts place arrays by JAX's own rules.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        affine: bool = True,
        mode: str = "graph",
        device: object = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class Linear(SpecModule):
    """x' = x W^T + b, as PyG's `Linear`.

    Args:
        in_channels: the width of the input, [..., in_channels] or a sparse matrix; or -1, to take
            it from the first input.
        out_channels: the width of the output.
        bias: whether to add b.
        weight_initializer: "glorot"; or "uniform", "kaiming_uniform" or None, which are all
            uniform within 1 / sqrt(in_channels).
        bias_initializer: "zeros"; or None, for that same uniform.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        weight_initializer: str | None = None,
        bias_initializer: str | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MLP(SpecModule):
    """Linear maps, each followed by a norm, an activation and dropout.

    Called with x [..., in_channels], and optionally `batch` and `batch_size` for the norms, which
    need x [rows, in_channels]. With a bool for `return_emb` it returns the output and, for True,
    the last hidden features.

    Args:
        channel_list: every width, from the input's to the output's. Or else:
        in_channels, hidden_channels, out_channels, num_layers: the same, with equal hidden widths.
        dropout: one probability for the hidden layers, or one for each layer.
        act, act_kwargs: a name with its options, a function, a module or None.
        act_first: whether the activation comes before the norm.
        norm, norm_kwargs: a name such as "layer_norm" with its options, a layer to copy, or None.
        plain_last: whether the last map has no norm and no activation.
        bias: whether the maps have biases; or that, for each.
    """

    def __init__(
        self,
        channel_list: Sequence[int] | int | None = None,
        *,
        in_channels: int | None = None,
        hidden_channels: int | None = None,
        out_channels: int | None = None,
        num_layers: int | None = None,
        dropout: float | Sequence[float] = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = "batch_norm",
        norm_kwargs: Mapping[str, Any] | None = None,
        plain_last: bool = True,
        bias: bool | Sequence[bool] = True,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        return_emb: bool | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MaxAggregation(SpecModule):
    """The maximum of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MeanAggregation(SpecModule):
    """The mean of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MinAggregation(SpecModule):
    """The minimum of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MulAggregation(SpecModule):
    """The product of each group, or 1. Called as any `Aggregation` is."""

    def __init__(self, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class MultiAggregation(SpecModule):
    """Several aggregations, combined.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets"; Tailor et al. 2022, "Do
    We Need Anisotropic Graph Neural Networks?". Called as any `Aggregation` is.

    Args:
        aggrs: names or aggregations.
        aggrs_kwargs: the options of each named one.
        mode: "cat"; "proj", a linear map of that; "attn", the mean of attention among the results;
            or "sum", "mean", "max", "min", "logsumexp", "std" or "var" of them.
        mode_kwargs: for "proj" and "attn", `in_channels` (one width, or one for each) and
            `out_channels`; for "attn" also `num_heads` and `dropout`.
    """

    def __init__(
        self,
        aggrs: Sequence[str | Layer | Callable[..., object]],
        aggrs_kwargs: Sequence[Mapping[str, Any]] | None = None,
        mode: str | None = "cat",
        mode_kwargs: Mapping[str, Any] | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class NNConv(SpecModule):
    """x'_i = W x_i + aggr_j x_j nn(e_ji) + b, where nn(e_ji) is read as a matrix [in, out].

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr e
    [edges, features], and optionally size (sources, targets). Returns [targets, out_channels].
    batch and batch_size are as in `GINConv`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        nn: maps edge_attr to [edges, in_channels * out_channels].
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        nn: Layer | Callable[..., object],
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        root_weight: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class PNAConv(SpecModule):
    """x'_i = W [post([x_i, scalers x aggregators_j pre([x_i, x_j, W_e e_ji])]) for each tower] + b.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    Called with x [nodes, in_channels], the edges, and, if it has an `edge_dim`, edge_attr [edges,
    edge_dim]. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        aggregators, scalers, deg, train_norm: those of `DegreeScalerAggregation`.
            `PNAConv.get_degree_histogram(loader)` counts `deg`.
        edge_dim: the width of the edge features.
        towers: the number of parallel copies.
        pre_layers, post_layers: the depths of the two networks in each.
        divide_input: whether the towers share out the input's channels.
        act, act_kwargs: the activation inside those networks.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggregators: Sequence[str | Layer | Callable[..., object]],
        scalers: Sequence[str],
        deg: Array | Sequence[float],
        edge_dim: int | None = None,
        towers: int = 1,
        pre_layers: int = 1,
        post_layers: int = 1,
        divide_input: bool = False,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_kwargs: Mapping[str, Any] | None = None,
        train_norm: bool = False,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...
    @staticmethod
    def get_degree_histogram(
        loader: Iterable[Data],
    ) -> numpy.ndarray[tuple[Any, ...], numpy.dtype[numpy.int64]]: ...

class PaiNN(SpecModule):
    """The energy of each structure, from scalar and vector features that turn with the atoms.

    Schütt, Unke and Gastegger 2021, "Equivariant message passing for the prediction of tensorial
    properties and molecular spectra".

    It is called as `SchNet` is, and returns [structures, 1].

    Args:
        hidden_channels: the number of an atom's scalar features, and of its vectors.
        num_interactions: the number of blocks, each a message and an update.
        num_radial: the size of the basis of a distance.
        cutoff: the distance from which atoms do not interact.
        mean, std: an atom's energy is scaled by `std` and shifted by `mean`.
        atomref: an energy for each element, by atomic number, which is added and then trained.
            That of an element which it leaves out starts at 0.
        eps: is added under the root of a vector feature's length. Without it the energy has a cusp
            wherever one passes through 0, and molecular dynamics drift.
    """

    def __init__(
        self,
        hidden_channels: int = 128,
        num_interactions: int = 3,
        num_radial: int = 20,
        cutoff: float = 5.0,
        mean: float = 0.0,
        std: float = 1.0,
        atomref: Mapping[int, float] | Sequence[float] | Array | None = None,
        eps: float = 0.0001,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        z: Array,
        pos: Array,
        batch: Array | None = None,
        *,
        cell: Array | None = None,
        pbc: bool | Sequence[bool] | Array = True,
        edge_index: Array | None = None,
        shifts: Array | None = None,
        batch_size: int | None = None,
        capacity: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class PairNorm(SpecModule):
    """x' = scale c / sqrt(eps + E[|c|^2]), with c = x - E[x], over each graph.

    Zhao and Akoglu 2020, "PairNorm: Tackling Oversmoothing in GNNs". Called as `LayerNorm` is. With
    `scale_individually`, each node is divided by its own eps + |c| instead.
    """

    def __init__(
        self,
        scale: float = 1.0,
        scale_individually: bool = False,
        eps: float = 1e-05,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class PointNetConv(SpecModule):
    """x'_i = global_nn(max_j local_nn([x_j, pos_j - pos_i])), over the sources j of i.

    Qi et al. 2017, "PointNet++".

    Called with x [nodes, features] or None, pos [nodes, axes] or a pair for sources and targets,
    and the edges. batch and batch_size are as in `GINConv`.

    Args:
        local_nn: maps each edge, if it is given.
        global_nn: maps each target, if it is given.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
    """

    def __init__(
        self,
        local_nn: Layer | Callable[..., object] | None = None,
        global_nn: Layer | Callable[..., object] | None = None,
        add_self_loops: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "max",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features | None,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | None = None,
        batch_size: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class PolynomialCutoff(SpecModule):
    """1 - u^p (1 + p (1 - u) + p (p + 1) (1 - u)^2 / 2), for u = d / cutoff.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It is 0 from `cutoff`
    on, where its first two derivatives are 0 too.
    """

    def __init__(
        self, cutoff: float = 5.0, p: int = 6, *, key: jax.Array | None = None
    ) -> None: ...
    def __call__(
        self,
        dist: Array,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class PowerMeanAggregation(SpecModule):
    """E[x^p]^(1/p), for each feature over each group.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs". Called as any `Aggregation` is.

    Args:
        p: the power, or its first value.
        learn: whether p is trained.
        channels: the number of values of p: 1, or the width of x.
        clamp_min, clamp_max: the range that a base is brought into, unless p is a constant 1.
    """

    def __init__(
        self,
        p: float = 1.0,
        learn: bool = False,
        channels: int = 1,
        clamp_min: float | None = 0.0001,
        clamp_max: float | None = 100.0,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class RGCNConv(SpecModule):
    """x'_i = x_i W_root + sum_r (aggr_j x_j) W_r + b, over the sources j of i in each relation r.

    Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks".

    Called with x, the edges, and edge_type [edges], in which -1 marks padding too. x is [nodes,
    in_channels]; or ids [nodes] below in_channels, which stand for one-hot rows; or None, for the
    ids 0, 1, 2...; or a pair of those for sources and targets. Returns [targets, out_channels].

    Without edge_type, the types are the values of a sparse matrix, such as `ops.to_adj_t` makes.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        num_relations: the number of edge types.
        num_bases: if given, each W_r combines this many shared matrices.
        num_blocks: if given, each W_r is block-diagonal with this many blocks.
        aggr: "mean", "sum", "max" or "min".
        root_weight: whether to add x_i W_root.
        is_sorted: a hint that is not needed, and cannot make the result wrong.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        aggr: str = "mean",
        root_weight: bool = True,
        is_sorted: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class ResGatedGraphConv(SpecModule):
    """x'_i = W_skip x_i + sum_j act(W_k x_i + W_q x_j) W_v x_j + b, over the sources j of i.

    Bresson and Laurent 2017, "Residual Gated Graph ConvNets".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, if it has
    an `edge_dim`, edge_attr [edges, edge_dim]. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        act: a name, a function or a module.
        edge_dim: the width of the edge features, which join the input of W_k, W_q and W_v.
        root_weight: whether to add W_skip x_i.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        act: str | Layer | Callable[..., object] | None = "sigmoid",
        edge_dim: int | None = None,
        root_weight: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SAGEConv(SpecModule):
    """x'_i = W_l aggr_j x_j + b + W_r x_i, over the sources j of i.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    size (sources, targets). As in PyG, a sparse matrix's values weigh the x_j of a "mean", "sum",
    "max" or "min", but those of a `SparseTensor` do not. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        aggr: a name such as "max", a list of them, or an aggregation.
        normalize: whether to scale each output to unit length.
        root_weight: whether to add W_r x_i.
        project: whether x_j first goes through a linear map and a ReLU.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        normalize: bool = False,
        root_weight: bool = True,
        project: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SAGPooling(SpecModule):
    """As `TopKPooling`, but the scores come from a convolution to one channel.

    Lee, Lee and Kang 2019, "Self-Attention Graph Pooling". Called as `TopKPooling` is, and returns
    the same.

    Args:
        in_channels: the width of the input.
        ratio: as in `TopKPooling`, and so are min_score, multiplier and nonlinearity.
        GNN: the class of the convolution, from `xgnn.layers` or a host; by default `GraphConv`.
        gnn_kwargs: its further options.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        GNN: Callable[..., Layer | Callable[..., object]] | None = None,
        min_score: float | None = None,
        multiplier: float = 1.0,
        nonlinearity: str | Layer | Callable[..., object] | None = "tanh",
        *,
        gnn_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        batch: Array | None = None,
        attn: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SGConv(SpecModule):
    """X' = S^K X W^T + b.

    Wu et al. 2019, "Simplifying Graph Convolutional Networks". S is the matrix of `GCNConv`, whose
    call and options this shares. `cached` keeps S^K X too, if X needs no gradient.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int = 1,
        cached: bool = False,
        add_self_loops: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SchNet(SpecModule):
    """The energy of each structure, from filters that are functions of the atoms' distances.

    Schütt et al. 2017, "SchNet: A continuous-filter convolutional neural network for modeling
    quantum interactions".

    Called with the atomic numbers z [atoms], pos [atoms, 3] and batch. It returns [structures, 1].
    It finds its neighbours with `ops.neighbor_list`, which gets the keywords cell, pbc and
    capacity, unless edge_index and shifts bring such a list. Under `jax.jit`, a batch needs
    batch_size.

    Args:
        hidden_channels: the width of an atom's features.
        num_filters: the width of a filter.
        num_interactions: the number of blocks.
        num_gaussians: the size of the basis of a distance.
        cutoff: the distance from which atoms do not interact.
        interaction_graph: a function of (pos, batch) that gives edges and their lengths, in place
            of any neighbour list. It is for molecules.
        max_num_neighbors: keeps only so many of the nearest, for molecules. The energy then jumps
            where two neighbours change places, so by default all are kept; PyG keeps any 32.
        readout: "add" or "mean", over the atoms.
        dipole: whether to give the length of the dipole moment instead. It needs ASE's masses.
        mean, std: if both are given, an atom's energy is scaled by `std` and shifted by `mean`.
        atomref: an energy for each element, by atomic number, which is added and then trained.
            That of an element which it leaves out starts at 0.
    """

    def __init__(
        self,
        hidden_channels: int = 128,
        num_filters: int = 128,
        num_interactions: int = 6,
        num_gaussians: int = 50,
        cutoff: float = 10.0,
        interaction_graph: Callable[..., tuple[Array, Array]] | None = None,
        max_num_neighbors: int | None = None,
        readout: str = "add",
        dipole: bool = False,
        mean: float | None = None,
        std: float | None = None,
        atomref: Mapping[int, float] | Sequence[float] | Array | None = None,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        z: Array,
        pos: Array,
        batch: Array | None = None,
        *,
        cell: Array | None = None,
        pbc: bool | Sequence[bool] | Array = True,
        edge_index: Array | None = None,
        shifts: Array | None = None,
        batch_size: int | None = None,
        capacity: int | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class Sequential(SpecModule):
    """Runs layers and functions in turn, on named values. It returns those of the last step.

        Sequential("x, edge_index", [(GCNConv(16, 32), "x, edge_index -> x"), ops.relu])

    Args:
        input_args: the names of the call's arguments. If `batch` is not among them, a call may give
            it and `batch_size` as keywords, for the norms in the steps. Otherwise a step gets it by
            naming it, as in "x, edge_index, batch -> x".
        modules: the steps, as a list or as a dict by name. Each is a layer or a function, with
            "inputs -> outputs"; or alone, to take and replace the outputs of the step before.
    """

    def __init__(
        self,
        input_args: str,
        modules: Sequence[Any] | Mapping[str, Any],
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        *args: Any,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
        **kwargs: Any,
    ) -> Any: ...

class Set2Set(SpecModule):
    """Repeats q = LSTM([q, r]) and r = sum_i softmax_i(<x_i, q>) x_i, and returns [q, r].

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets". Called as any
    `Aggregation` is. It maps x [rows, in_channels] to [groups, 2 * in_channels].
    """

    def __init__(
        self, in_channels: int, processing_steps: int, *, key: jax.Array | None = None
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SoftmaxAggregation(SpecModule):
    """sum_i softmax_i(t x_i) x_i, for each feature over each group.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs". Called as any `Aggregation` is.

    Args:
        t: the inverse temperature, or its first value.
        learn: whether t is trained.
        semi_grad: whether the softmax has no gradient.
        channels: the number of values of t: 1, or the width of x.
    """

    def __init__(
        self,
        t: float = 1.0,
        learn: bool = False,
        semi_grad: bool = False,
        channels: int = 1,
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SplineConv(SpecModule):
    """x'_i = W x_i + aggr_j x_j h(e_ji) + b, where the matrix h is a B-spline in e_ji.

    Fey et al. 2018, "SplineCNN: Fast Geometric Deep Learning with Continuous B-Spline Kernels".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, edge_attr
    [edges, dim] within [0, 1], and optionally size (sources, targets). Returns [targets,
    out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        dim: the number of pseudo-coordinates of an edge.
        kernel_size: the number of control points along each of them.
        is_open_spline: for each, whether its ends are apart; otherwise it wraps round.
        degree: 1, 2 or 3.
        aggr: a name, a list or an aggregation.
        root_weight: whether to add W x_i.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        dim: int,
        kernel_size: int | Sequence[int],
        is_open_spline: bool | Sequence[bool] = True,
        degree: int = 1,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        root_weight: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class StdAggregation(SpecModule):
    """The square root of `VarAggregation`. As in PyG, it is 0 for a variance up to 1e-5."""

    def __init__(self, semi_grad: bool = False, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class SumAggregation(SpecModule):
    """The sum of each group. Called as any `Aggregation` is."""

    def __init__(self, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class TAGConv(SpecModule):
    """X' = sum_{k=0..K} S^k X W_k^T + b, with no self-loops; without `normalize`, A for S.

    Du et al. 2017, "Topology Adaptive Graph Convolutional Networks". S is D^-1/2 A D^-1/2. Called
    as `GCNConv` is.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        K: int = 3,
        bias: bool = True,
        normalize: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class TopKPooling(SpecModule):
    """Keeps the nodes with the highest y = nonlinearity(x p / |p|), as x y, and their edges.

    Gao and Ji 2019, "Graph U-Nets"; Knyazev, Taylor and Amer 2019, "Understanding Attention and
    Generalization in Graph Neural Networks".

    Called with x [nodes, in_channels], the edges, and optionally edge_attr, batch, and attn to
    score in place of x. Returns the new x, edge_index, edge_attr and batch, the indices of the kept
    nodes, and their scores. Under `jax.jit` a batch needs batch_size. A `capacity` of (nodes,
    edges) pads the results to those sizes, and adds the sizes needed as a last result.

    Args:
        in_channels: the width of the input.
        ratio: the share of each graph's nodes to keep, up to 1.0; or their number.
        min_score: if given, y is the softmax of x p over each graph, and nodes above this are kept.
        multiplier: scales the new x.
        nonlinearity: a name or a function.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        min_score: float | None = None,
        multiplier: float = 1.0,
        nonlinearity: str | Layer | Callable[..., object] | None = "tanh",
        *,
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        batch: Array | None = None,
        attn: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class TransformerConv(SpecModule):
    """x'_i = W_skip x_i + m_i, where m_i = sum_j a_ij (W_v x_j + W_e e_ji) and, for each head,

        a_ij = softmax_j <W_q x_i, W_k x_j + W_e e_ji> / sqrt(out_channels).

    Shi et al. 2021, "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
    Classification". Called as `GATConv` is.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        beta: whether a learnt gate g mixes the two terms, as g W_skip x_i + (1 - g) m_i.
        dropout: the probability that training drops an a_ij.
        edge_dim: the width of the edge features, which are then required.
        bias: whether the maps of the nodes have biases.
        root_weight: whether to add W_skip x_i.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        beta: bool = False,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        root_weight: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        key: jax.Array | None = None,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

class VarAggregation(SpecModule):
    """E[x^2] - E[x]^2 over each group. Called as any `Aggregation` is.

    With `semi_grad`, the first term has no gradient.
    """

    def __init__(self, semi_grad: bool = False, *, key: jax.Array | None = None) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        state: equinox.nn.State | None = None,
        key: jax.Array | None = None,
        inference: bool | None = None,
    ) -> Any: ...

custom_calls = targets

def to_hetero(
    module: Layer | Callable[..., object],
    metadata: tuple[Sequence[str], Sequence[tuple[str, str, str]]],
    aggr: str = "sum",
    *,
    key: jax.Array | None = None,
) -> SpecModule: ...
