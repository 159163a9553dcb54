# Written by tools/write_stubs.py. Do not edit.
# mypy: disable-error-code="override"
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import flax.linen
import numpy

from xgnn import Graph, Layer
from xgnn.core.arrays import Features
from xgnn.core.graph import Adj
from xgnn.data import Data
from xgnn.distributed import Shard
from xgnn.layers import (
    GraphsTuple as GraphsTuple,
    UnpoolInfo,
    avg_pool as avg_pool,
    avg_pool_neighbor_x as avg_pool_neighbor_x,
    avg_pool_x as avg_pool_x,
    dense_diff_pool as dense_diff_pool,
    dense_mincut_pool as dense_mincut_pool,
    fps as fps,
    global_add_pool as global_add_pool,
    global_max_pool as global_max_pool,
    global_mean_pool as global_mean_pool,
    graclus as graclus,
    graclus_cluster as graclus_cluster,
    grid_cluster as grid_cluster,
    knn as knn,
    knn_graph as knn_graph,
    knn_interpolate as knn_interpolate,
    max_pool as max_pool,
    max_pool_neighbor_x as max_pool_neighbor_x,
    max_pool_x as max_pool_x,
    nearest as nearest,
    radius as radius,
    radius_graph as radius_graph,
    random_walk as random_walk,
    topk as topk,
    voxel_grid as voxel_grid,
)
from xgnn.linen.message_passing import MessagePassing as MessagePassing
from xgnn.linen.modules import SpecModule, module as module
from xgnn.ops import FixedEdges, GroupResults
from xgnn.spec import Array, Loader
from xgnn.xla_ffi.lowering import targets

class AGNNConv(SpecModule):
    """x'_i = sum_j softmax_j(beta cos(x_i, x_j)) x_j, over the sources j of i.

    Thekumparampil et al. 2018, "Attention-based Graph Neural Network for Semi-supervised Learning".

    Called with x [nodes, features] and the edges. Returns [nodes, features].

    Args:
        requires_grad: whether beta, which starts at 1, is trained.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
    """

    def __init__(
        self,
        requires_grad: bool = True,
        add_self_loops: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, *, deterministic: bool | None = None
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class ARGA(SpecModule):
    """A `GAE` whose embeddings are trained to pass for draws from N(0, 1) with a discriminator D.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Args:
        encoder, decoder: as in `GAE`.
        discriminator: from [nodes, channels] to the logit that each row is such a draw.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        discriminator: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any: ...
    def encode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def decode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def test(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float]: ...
    def reg_loss(
        self, z: Array, *, batch: Array | None = None, deterministic: bool | None = None
    ) -> Array: ...
    def discriminator_loss(
        self, z: Array, *, batch: Array | None = None, deterministic: bool | None = None
    ) -> Array: ...

class ARGVA(SpecModule):
    """`ARGA` around a `VGAE`, whose methods it has too.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Args:
        encoder, decoder: as in `VGAE`.
        discriminator: as in `ARGA`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        discriminator: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any: ...
    def encode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def decode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def test(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float]: ...
    def reg_loss(
        self, z: Array, *, batch: Array | None = None, deterministic: bool | None = None
    ) -> Array: ...
    def discriminator_loss(
        self, z: Array, *, batch: Array | None = None, deterministic: bool | None = None
    ) -> Array: ...
    def reparametrize(
        self, mu: Array, logstd: Array, *, deterministic: bool | None = None
    ) -> Array: ...
    def kl_loss(
        self,
        mu: Array | None = None,
        logstd: Array | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class ASAPooling(SpecModule):
    """Makes a cluster of each node i and its sources j, and keeps the fittest clusters.

        S_ji = softmax_j leaky_relu(att([lin(max_j h_j), h_j])), where h = GNN(x) or x,
        c_i = sum_j S_ji x_j,  x'_i = c_i sigmoid(LEConv(c)_i),  A' = S^T A S.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations". A node without a self-loop gets one of weight 1.

    Called with x [nodes, in_channels], the edges, and optionally edge_weight and batch. Returns the
    new x, edge_index, edge_weight (None if none was given) and batch, and the indices of the kept
    nodes. A `capacity` of (nodes, edges) pads the results to those sizes, and adds the sizes needed
    as a last result. The edges' room must hold A S too, and A' with its diagonal. `jax.jit` needs a
    capacity, and batch_size with a batch.

    Args:
        in_channels: the width of the input.
        ratio: the share of each graph's nodes to keep, up to 1.0; or their number.
        GNN: the class of a convolution, from `xgnn.layers` or a host; or None.
        dropout: the probability that training drops an S_ji.
        negative_slope: that of the leaky ReLU.
        add_self_loops: whether the new edges keep their self-loops, which then come last.
        gnn_kwargs: the further options of GNN.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        GNN: Callable[..., Layer | Callable[..., object]] | None = None,
        dropout: float = 0.0,
        negative_slope: float = 0.2,
        add_self_loops: bool = False,
        *,
        gnn_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...

class AntiSymmetricConv(SpecModule):
    """Repeats x' = x + epsilon act((W - W^T - gamma I) x + phi(x, edges) + b).

    Gravina, Bacciu and Gallicchio 2023, "Anti-Symmetric DGN: a stable architecture for Deep Graph
    Networks".

    Called with x [nodes, in_channels], the edges, and any further arguments of `phi`, such as
    edge_weight. Returns [nodes, in_channels].

    Args:
        in_channels: the width of the input and the output.
        phi: a convolution that keeps the width; by default a `GCNConv` without a bias.
        num_iters: the number of steps, which share their weights.
        epsilon: the size of a step.
        gamma: the strength of the damping.
        act, act_kwargs: a name with its options, a function or a module.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        phi: Layer | Callable[..., object] | None = None,
        num_iters: int = 1,
        epsilon: float = 0.1,
        gamma: float = 0.1,
        act: str | Layer | Callable[..., object] | None = "tanh",
        act_kwargs: Mapping[str, Any] | None = None,
        bias: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        *args: Any,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class AttentiveFP(SpecModule):
    """A vector for each molecule. Atoms attend to their neighbours, and then it to its atoms.

    Xiong et al. 2020, "Pushing the Boundaries of Molecular Representation for Drug Discovery with
    the Graph Attention Mechanism". After each attention, a GRU updates the state that attended.

    Called with x [nodes, in_channels], the edges, edge_attr [edges, edge_dim], and batch [nodes] or
    None for one molecule. Returns [graphs, out_channels]. Under `jax.jit` a batch needs batch_size.

    Args:
        in_channels: the width of the atoms' features, or -1.
        hidden_channels: the width of the atoms' and the molecules' states.
        out_channels: the width of the output.
        edge_dim: the width of the bonds' features, which only the first layer reads.
        num_layers: how often the atoms attend to their neighbours.
        num_timesteps: how often a molecule attends to its atoms, each time with the same weights.
        dropout: the probability that training drops a feature or an attention weight.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        edge_dim: int,
        num_layers: int,
        num_timesteps: int,
        dropout: float = 0.0,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None,
        batch: Array | None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class BPRLoss(SpecModule):
    """The mean of -log sigmoid(positive - negative), plus lambda_reg |parameters|^2 / pairs.

    Rendle et al. 2009, "BPR: Bayesian Personalized Ranking from Implicit Feedback".

    Called with the scores `positives` and `negatives` [pairs], whose entries at one place belong to
    one user, and with the `parameters` to keep small if lambda_reg is not 0. The keyword `mask`
    [pairs] is false for a padded pair.
    """

    def __init__(
        self, lambda_reg: float = 0, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(
        self,
        positives: Array,
        negatives: Array,
        parameters: Array | None = None,
        *,
        mask: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class BesselBasis(SpecModule):
    """sqrt(2 / cutoff) sin(k pi d / cutoff) / d, for k from 1 to `num_radial`.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It maps distances
    [...] to [..., num_radial], and has its limit at 0.
    """

    def __init__(
        self,
        cutoff: float = 5.0,
        num_radial: int = 20,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, dist: Array, *, deterministic: bool | None = None) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
        lambda_max: Array | float | None = None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class ClusterGCNConv(SpecModule):
    """X' = (P + lambda diag(P)) X W_out^T + b + X W_root^T, where P = (D + I)^-1 (A + I).

    Chiang et al. 2019, "Cluster-GCN: An Efficient Algorithm for Training Deep and Large Graph
    Convolutional Networks". A has a 1 for each edge, and D holds its row sums.

    Called with x [nodes, in_channels] and the edges. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        diag_lambda: lambda, by which a self-loop counts for more than another edge.
        add_self_loops: whether I replaces any stored self-loops. Otherwise P is D^-1 A.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        diag_lambda: float = 0.0,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, *, deterministic: bool | None = None
    ) -> Array: ...

class ComplEx(SpecModule):
    """score(h, r, t) = Re(sum(e_h * e_r * conj(e_t))), for complex rows.

    Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    It has the call, the methods and the options of `KGEModel`. The imaginary parts are in
    `node_emb_im` and `rel_emb_im`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def loss(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def random_sample(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float, float]: ...

class CorrectAndSmooth(SpecModule):
    """Improves a classifier's predictions with two `LabelPropagation`s of the known labels.

    Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph Neural
    Networks".

    A call is `correct` and then `smooth`. All three take the same arguments, and return new
    predictions [nodes, classes]:

        y_soft       [nodes, classes], the predicted probabilities
        y_true       for each node of the mask, in its order: the class, or a row of floats
        mask         the nodes with known labels: booleans, or indices with -1 for padding
        edge_index   the edges, and
        edge_weight  optionally their weights, as in `LabelPropagation`

    Args:
        num_correction_layers, correction_alpha: those of the propagation in `correct`.
        num_smoothing_layers, smoothing_alpha: those of the propagation in `smooth`.
        autoscale: whether each node's propagated error is scaled to the mean L1 norm of the known
            errors. Otherwise the known errors are held fixed as they spread.
        scale: the factor of the propagated errors without `autoscale`.
    """

    def __init__(
        self,
        num_correction_layers: int,
        correction_alpha: float,
        num_smoothing_layers: int,
        smoothing_alpha: float,
        autoscale: bool = True,
        scale: float = 1.0,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, y_soft: Array, *args: Any, deterministic: bool | None = None, **kwargs: Any
    ) -> Array: ...
    def correct(
        self,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def smooth(
        self,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class CosineCutoff(SpecModule):
    """(cos(pi d / cutoff) + 1) / 2, and 0 from `cutoff` on, where its slope is 0 too.

    Behler and Parrinello 2007, "Generalized Neural-Network Representation of High-Dimensional
    Potential-Energy Surfaces".
    """

    def __init__(
        self, cutoff: float = 5.0, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(self, dist: Array, *, deterministic: bool | None = None) -> Array: ...

class DMoNPooling(SpecModule):
    """X' = selu(S^T X) and A' = S^T A S, for S = softmax(mlp(X)) over the clusters.

    Tsitsulin et al. 2023, "Graph Clustering with Graph Neural Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. Returns S [graphs, nodes, k]; X'
    and A' as in `dense_mincut_pool`; and three losses, each a mean over the graphs that have a
    node. For a graph of n nodes whose degrees d sum to 2m, they are:

        spectral        -tr(S^T (A - d d^T / 2m) S) / 2m, or 0 without edges
        orthogonality   |S^T S / |S^T S| - I / sqrt(k)|
        cluster         sqrt(k) |sum_i S_i| / n - 1

    Args:
        channels: the width of the input; or that and the hidden widths of mlp, which is linear.
        k: the number of clusters.
        dropout: the probability that training drops an output of mlp.
    """

    def __init__(
        self,
        channels: int | Sequence[int],
        k: int,
        dropout: float = 0.0,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, *, deterministic: bool | None = None
    ) -> tuple[Array, Array, Array, Array, Array, Array]: ...

class DNAConv(SpecModule):
    """x'_i = sum_j S_ij sum_l a_ijl V x_jl, over the earlier layers l of each source j, where

        a_ijl = exp(s_ijl) / (1 + sum_k exp(s_ijk)) and s_ijl = <Q x_iL, K x_jl> / sqrt(width).

    Fey 2019, "Just Jump: Dynamic Neighborhood Aggregation in Graph Neural Networks".

    S is the matrix of `GCNConv`, and L the last layer. Each head has its own a, and a width of
    channels / heads. The 1 in the denominator lets a node ignore a source altogether.

    Called with x [nodes, layers, channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, channels].

    Args:
        channels: the width of the input and of the output.
        heads: the number of heads.
        groups: the number of blocks on the diagonal of Q, K and V.
        dropout: the probability that training drops an a_ijl.
        cached: as in `GCNConv`.
        normalize: whether S is normalised. Otherwise it holds the weights, and gains no loops.
        add_self_loops: whether a normalised S has a self-loop for each node.
        bias: whether Q, K and V have biases.
    """

    def __init__(
        self,
        channels: int,
        heads: int = 1,
        groups: int = 1,
        dropout: float = 0.0,
        cached: bool = False,
        normalize: bool = True,
        add_self_loops: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class DeepGCNLayer(SpecModule):
    """A convolution with its norm, its activation, dropout and a skip connection:

        "res+"   x + conv(dropout(act(norm(x))))
        "res"    dropout(x + act(norm(conv(x))))
        "dense"  dropout([x, act(norm(conv(x)))])
        "plain"  dropout(act(norm(conv(x))))

    Li et al. 2019, "DeepGCNs: Can GCNs Go as Deep as CNNs?", and 2020, "DeeperGCN".

    Called as `conv` is, with x [nodes, features] first. The keywords batch and batch_size go to the
    norm too.

    Args:
        conv, norm, act: each a spec, a module of the host, a function, or None to leave the step
            out. `act` may also be a name.
        block: which of the formulas above.
        dropout: the probability that training drops a feature.
        ckpt_grad: whether the backward pass runs `conv` again, so that what it computes on the way
            need not be stored.
    """

    def __init__(
        self,
        conv: Layer | Callable[..., object] | None = None,
        norm: Layer | Callable[..., object] | None = None,
        act: str | Layer | Callable[..., object] | None = None,
        block: str = "res+",
        dropout: float = 0.0,
        ckpt_grad: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, *args: Any, deterministic: bool | None = None, **kwargs: Any) -> Array: ...

class DeepGraphInfomax(SpecModule):
    """Trains an encoder so that sigmoid(z_i^T W s) tells a graph's nodes from a corrupted graph's.

    Veličković et al. 2019, "Deep Graph Infomax".

    A call takes the arguments of the encoder, and gives `(pos_z, neg_z, summary)` for `loss`.

    Args:
        hidden_channels: the width of `z`.
        encoder: a spec or a module, which gives `z` [nodes, hidden_channels].
        summary: from `z` and the arguments of the call to s, [hidden_channels].
        corruption: from the arguments of the call to corrupted ones, such as `x` with its rows
            shuffled: one, or a tuple in the order in which it takes them. If it has an argument
            `random`, that gets the model's `Random` part, which also draws under `jit`.
    """

    def __init__(
        self,
        hidden_channels: int,
        encoder: Layer | Callable[..., object],
        summary: Layer | Callable[..., object],
        corruption: Layer | Callable[..., object],
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> tuple[Array, Array, Array]: ...
    def discriminate(
        self, z: Array, summary: Array, sigmoid: bool = True, *, deterministic: bool | None = None
    ) -> Array: ...
    def loss(
        self,
        pos_z: Array,
        neg_z: Array,
        summary: Array,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    @staticmethod
    def test(
        train_z: Array,
        train_y: Array,
        test_z: Array,
        test_y: Array,
        solver: str = "lbfgs",
        *args: object,
        **kwargs: object,
    ) -> float: ...

class DeepSetsAggregation(SpecModule):
    """global_nn(sum_i local_nn(x_i)), over each group.

    Zaheer et al. 2017, "Deep Sets". Called as any `Aggregation` is. A norm that takes statistics
    for each graph takes them for each group, in both networks. A batch norm counts no empty group.

    Args:
        local_nn: maps each row, if it is given.
        global_nn: maps each group's sum, if it is given.
    """

    def __init__(
        self,
        local_nn: Layer | Callable[..., object] | None = None,
        global_nn: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class DenseGATConv(SpecModule):
    """`GATConv` on dense matrices: x'_i = sum_j a_ij W x_j + b, with, for each head,

        a_ij = softmax_j leaky_relu(<att_src, W x_j> + <att_dst, W x_i>), where A_ij is not 0.

    Veličković et al. 2018, "Graph Attention Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. With add_loop, each node attends
    to itself too. Returns [graphs, nodes, heads * out_channels], or one head's width without
    `concat`. A node with nothing to attend to gets b.

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        bias: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        adj: Array,
        mask: Array | None = None,
        add_loop: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class DenseGCNConv(SpecModule):
    """`GCNConv` on dense matrices: X' = D^-1/2 A D^-1/2 X W^T + b.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks". D
    holds the sums of the rows of A, each at least 1.

    Called with x [graphs, nodes, in_channels], adj [graphs, nodes, nodes] with a row for each
    target, and optionally mask [graphs, nodes], which is false for padding. An argument without its
    first axis is shared by all graphs. With add_loop, the diagonal of A is set to 1. Returns
    [graphs, nodes, out_channels], with zeros for padding.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        improved: whether the diagonal is set to 2 instead.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        bias: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        adj: Array,
        mask: Array | None = None,
        add_loop: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class DenseGINConv(SpecModule):
    """`GINConv` on dense matrices: X' = nn((1 + eps) X + A X).

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    Called with x, adj and optionally mask, as `DenseGCNConv` is. Without add_loop, the first term
    is left out.

    Args:
        nn: a module of the host or a function, which gets [graphs, nodes, features]; or a spec such
            as `MLP`, which gets a row for each node, and whose norms leave out the padding.
        eps: its value, or its first value.
        train_eps: whether eps is trained.
    """

    def __init__(
        self,
        nn: Layer | Callable[..., object],
        eps: float = 0.0,
        train_eps: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        adj: Array,
        mask: Array | None = None,
        add_loop: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class DenseGraphConv(SpecModule):
    """`GraphConv` on dense matrices: x'_i = W_rel sum_j A_ij x_j + b + W_root x_i.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    Called with x, adj and optionally mask, as `DenseGCNConv` is.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        aggr: "add"; "mean", which divides by the sum of the row, or by 1 if that is less; or "max".
            As in PyG, "max" reads column i of A and not row i, and asks only which entries are 0.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggr: str = "add",
        bias: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, *, deterministic: bool | None = None
    ) -> Array: ...

class DenseSAGEConv(SpecModule):
    """`SAGEConv` on dense matrices: X' = D^-1 A X W_rel^T + X W_root^T + b.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". D holds
    the sums of the rows of A, each at least 1.

    Called with x, adj and optionally mask, as `DenseGCNConv` is.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        normalize: whether each row of the output is scaled to length 1.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        normalize: bool = False,
        bias: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, *, deterministic: bool | None = None
    ) -> Array: ...

class DiffGroupNorm(SpecModule):
    """x' = x + lamda sum_g BatchNorm_g(s_g x), where s = softmax(x W) shares a node among groups g.

    Zhou et al. 2020, "Towards Deeper Graph Neural Networks with Differentiable Group
    Normalization".

    Called with x [nodes, in_channels], and optionally batch [nodes], in which -1 marks padded
    nodes. Those are in no statistic.

    Args:
        in_channels: the width of the input.
        groups: the number of groups.
        lamda: the factor of the normalised groups.
        eps, momentum, affine, track_running_stats, device: as in `BatchNorm`.
    """

    def __init__(
        self,
        in_channels: int,
        groups: int,
        lamda: float = 0.01,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: object = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    @staticmethod
    def group_distance_ratio(x: Array, y: Array, eps: float = 1e-05) -> float: ...

class DirGNNConv(SpecModule):
    """X' = (1 - alpha) conv_in(X, A) + alpha conv_out(X, A^T) + X W^T + b.

    Rossi et al. 2023, "Edge Directionality Improves Learning on Heterophilic Graphs".

    Called with x [nodes, features] and the directed edges. batch and batch_size go to the norms
    inside `conv`.

    Args:
        conv: any convolution. conv_in and conv_out are copies with weights of their own, and with
            `add_self_loops` and `root_weight` turned off.
        alpha: the share of the outgoing edges.
        root_weight: whether to add X W^T + b, for which `conv` must have `in_channels` and
            `out_channels`.
    """

    def __init__(
        self,
        conv: Layer | Callable[..., object],
        alpha: float = 0.5,
        root_weight: bool = True,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class DistMult(SpecModule):
    """score(h, r, t) = sum(e_h * e_r * e_t)

    Yang et al. 2015, "Embedding Entities and Relations for Learning and Inference in Knowledge
    Bases".

    It has the call, the methods and the other options of `KGEModel`.

    Args:
        margin: by how much `loss` wants a triplet to score above its negative.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def loss(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def random_sample(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float, float]: ...

class Dropout(SpecModule):
    """In training, zeroes each value with probability p and scales the rest by 1 / (1 - p).

    Srivastava et al. 2014. A sparse matrix keeps its format and its pattern.
    """

    def __init__(
        self, p: float = 0.5, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(self, x: Array, *, deterministic: bool | None = None) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        batch: Features | None = None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class EGConv(SpecModule):
    """x'_i joins, for each head h, sum_a sum_b w_ihab aggr_a,j W_b x_j; and then adds a bias.

    Tailor et al. 2022, "Do We Need Anisotropic Graph Neural Networks?".

    a runs over the aggregators, b over the bases, and j over the sources of i. The coefficients w_i
    are a linear map of x_i.

    Called with x [nodes, in_channels] and the edges. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output, which the heads share.
        aggregators: some of "sum", "mean", "max", "min", "var", "std" and "symnorm", which is the
            default and the normalised sum of `GCNConv`. Only that reads a sparse matrix's values.
            "std" takes the root of at least 1e-5.
        num_heads: the number of heads.
        num_bases: the number of matrices W_b.
        cached: as in `GCNConv`.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        bias: whether to add the bias.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        aggregators: Sequence[str] | None = None,
        num_heads: int = 8,
        num_bases: int = 4,
        cached: bool = False,
        add_self_loops: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, *, deterministic: bool | None = None
    ) -> Array: ...

class EdgeCNN(SpecModule):
    """A stack of `EdgeConv`, each with an `MLP` of two layers.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    Its call and its options are those of `GCN`, without edge_weight. Each convolution gets the
    keyword-only options. A `norm` that is given by its name is inside each `MLP` too.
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
        | Sequence[str | Layer | Callable[..., object]] = "max",
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class EdgePooling(SpecModule):
    """Contracts edges greedily, best first, so that each node is in at most one.

        s_ji = edge_score_method(lin([x_j, x_i])) + add_to_edge_score,  x' = s_ji (x_j + x_i).

    Diehl 2019, "Edge Contraction Pooling for Graph Neural Networks". Ties go to the earlier edge. A
    self-loop may be chosen too, which only scales its node. A node in no chosen edge stays as is.

    Called with x [nodes, in_channels], the edges, and batch or None. Returns the new x, edge_index
    and batch, and an `UnpoolInfo`. The new nodes are in the order of their scores, so the new batch
    is not sorted. A `capacity` of (nodes, edges) pads the results to those sizes, and adds the
    sizes needed as a last result.

    Args:
        in_channels: the width of the input.
        edge_score_method: "softmax", which None stands for; "tanh"; "sigmoid"; or a function of the
            raw scores [edges], an edge_index and the number of nodes, as the static methods are.
        dropout: the probability that training drops a raw score.
        add_to_edge_score: keeps the scores away from 0, since `unpool` divides by them.
    """

    def __init__(
        self,
        in_channels: int,
        edge_score_method: Callable[..., Array] | str | None = None,
        dropout: float = 0.0,
        add_to_edge_score: float = 0.5,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None,
        *,
        capacity: tuple[int, int] | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...
    def unpool(
        self, x: Array, unpool_info: UnpoolInfo, *, deterministic: bool | None = None
    ) -> tuple[Array, Adj, Array | None]: ...
    @staticmethod
    def compute_edge_score_sigmoid(
        raw_edge_score: Array, edge_index: Adj | None = None, num_nodes: int | None = None
    ) -> Array: ...
    @staticmethod
    def compute_edge_score_softmax(
        raw_edge_score: Array, edge_index: Adj, num_nodes: int
    ) -> Array: ...
    @staticmethod
    def compute_edge_score_tanh(
        raw_edge_score: Array, edge_index: Adj | None = None, num_nodes: int | None = None
    ) -> Array: ...

class Embedding(SpecModule):
    """A trained row for each id, as `torch.nn.Embedding`: from ids [...] to [..., embedding_dim].

    An id of -1 is padding and gives zeros. The row at `padding_idx` starts as zeros, and gets no
    gradient.

    Args:
        sparse: whether the table's gradient in torch is a sparse tensor of the rows that were read,
            as `torch.optim.SparseAdam` needs. JAX has only dense gradients.
        weight_initializer: "glorot", or None for a standard normal.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        weight_initializer: str | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, input: Array, *, deterministic: bool | None = None) -> Array: ...

class FAConv(SpecModule):
    """x'_i = eps x0_i + sum_j a_ij S_ij x_j, where a_ij = tanh(<att_l, x_j> + <att_r, x_i>).

    Bo et al. 2021, "Beyond Low-frequency Information in Graph Convolutional Networks". S is the
    matrix of `GCNConv`, whose options `cached` and `add_self_loops` this shares.

    Called with x and x_0 [nodes, channels], the edges, and optionally edge_weight [edges]. Returns
    [nodes, channels]; with `return_attention_weights=True`, that and (edge_index, a [edges]).

    Args:
        channels: the width of the input and the output, or -1 to take it from the first input.
        eps: the factor of x0.
        dropout: the probability that training drops an a_ij.
        normalize: whether S is normalised. Otherwise it holds the weights, and gets no self-loops.
    """

    def __init__(
        self,
        channels: int,
        eps: float = 0.1,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        x_0: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        return_attention_weights: bool | None = None,
        *,
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class FeaStConv(SpecModule):
    """x'_i = mean_j sum_h q_h W_h x_j + b, with q = softmax(U (x_j - x_i) + c) over the heads h.

    Verma, Boyer and Verbeek 2018, "FeaStNet: Feature-Steered Graph Convolutions for 3D Shape
    Analysis".

    Called with x [nodes, in_channels] or a pair for sources and targets, and the edges. Returns
    [targets, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        heads: the number of matrices W_h.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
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
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Features, edge_index: Adj | Shard, *, deterministic: bool | None = None
    ) -> Array: ...

class FiLMConv(SpecModule):
    """x'_i = sum_r aggr_j act(gamma_ri W_r x_j + beta_ri), where [beta_ri, gamma_ri] = g_r(x_i).

    Brockschmidt 2020, "GNN-FiLM: Graph Neural Networks with Feature-wise Linear Modulation".

    j runs over the sources of i in relation r. In one more relation, i is its own only source.

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and, for
    several relations, edge_type as in `RGCNConv`. batch and batch_size are as in `GINConv`. Returns
    [targets, out_channels]. A hook or a subclass's step gets all the relations at once, between
    nodes that are numbered as in `ops.split_by_relation`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        num_relations: the number of edge types.
        nn: each g_r is a copy of it, and gives 2 * out_channels features. By default it is linear.
        act: a name, a function, a module or None.
        aggr: a name or an aggregation.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        num_relations: int = 1,
        nn: Layer | Callable[..., object] | None = None,
        act: str | Layer | Callable[..., object] | None = "relu",
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class GAE(SpecModule):
    """A graph autoencoder: z = encoder(...), trained so that decoder(z) predicts the edges.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    A call is one of the encoder.

    Args:
        encoder: a spec or a module, which gives `z` [nodes, channels]. A module keeps its weights.
        decoder: from `(z, edge_index, sigmoid=True)` to the probability of each edge. By default
            an `InnerProductDecoder`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any: ...
    def encode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def decode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def test(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float]: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
        *,
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
        *,
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        x_0: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class GPSConv(SpecModule):
    """x' = norm3(h + mlp(h)), where h = norm1(x + conv(x)) + norm2(x + attention(x)).

    Rampášek et al. 2022, "Recipe for a General, Powerful, Scalable Graph Transformer". Each node
    attends to all nodes of its graph.

    Called with x [nodes, channels], the edges, and optionally batch, which gives each node's graph
    in any order, or -1 for padding. Further keywords, such as edge_attr, go to `conv`. Under
    `jax.jit` a batch needs batch_size, and every pair of nodes in it is scored unless the call has
    max_num_nodes, a bound on the size of a graph. A larger graph is an error, or where nothing can
    raise gives NaN.

    Args:
        channels: the width of the input and of the output.
        conv: a convolution that keeps this width, or None for attention alone.
        heads: the number of heads.
        dropout: the probability that a value is dropped after `conv`, the attention, or in mlp.
        act, act_kwargs: the activation of mlp, as in `MLP`.
        norm, norm_kwargs: a name such as "layer_norm" with its options, a layer to copy, or None.
        attn_type: "multihead", or "performer", whose time grows only linearly with a graph's size.
        attn_kwargs: the options of `PerformerAttention`; or `dropout`, `bias`, `add_bias_kv` and
            `add_zero_attn`, as in `torch.nn.MultiheadAttention`.
    """

    def __init__(
        self,
        channels: int,
        conv: Layer | Callable[..., object] | None,
        heads: int = 1,
        dropout: float = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = "batch_norm",
        norm_kwargs: Mapping[str, Any] | None = None,
        attn_type: str = "multihead",
        attn_kwargs: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
        deterministic: bool | None = None,
        **kwargs: object,
    ) -> Array: ...

class GRUAggregation(SpecModule):
    """The last output of a GRU that reads each group's rows in their order.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any `Aggregation`
    is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the GRU's state, and by default of the result.
        max_num_elements: the number of steps.
        num_layers, bias, dropout, bidirectional: as in `LSTMAggregation`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        max_num_elements: int | None = None,
        num_layers: int = 1,
        bias: bool = True,
        dropout: float = 0.0,
        bidirectional: bool = False,
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, dist: Array, *, deterministic: bool | None = None) -> Array: ...

class GeneralConv(SpecModule):
    """x'_i = W_self x_i + mean over the heads of aggr_j a_ij m_ij, where, for each head,

        m_ij = W x_j + W_i x_i + W_e e_ji, and a_ij is 1 or softmax_j leaky_relu(score_ij).

    You, Ying and Leskovec 2020, "Design Space for Graph Neural Networks".

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_attr [edges, in_edge_channels] and size (sources, targets). Returns [targets,
    out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output, and of each head.
        in_edge_channels: the width of the edge features, if there are any.
        aggr: a name or an aggregation.
        skip_linear: whether to learn W_self even if in_channels is out_channels. Otherwise it is
            then the identity.
        directed_msg: whether to leave out W_i x_i.
        heads: the number of heads.
        attention: whether a_ij is the softmax.
        attention_type: "additive" for the score <att, m_ij>; or "dot_product" for <m_ij, m_ji> /
            sqrt(out_channels), where m_ji is the same edge's message with its ends swapped.
        l2_normalize: whether each row of the output is scaled to length 1.
        bias: whether the linear maps have biases.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        in_edge_channels: int | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        skip_linear: bool = False,
        directed_msg: bool = True,
        heads: int = 1,
        attention: bool = False,
        attention_type: str = "additive",
        l2_normalize: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def message_basic(
        self, x_i: Array, x_j: Array, edge_attr: Array | None, *, deterministic: bool | None = None
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class GraphMultisetTransformer(SpecModule):
    """k trained seeds attend to each group's rows and then to each other, and a last seed to them.

    Baek, Kang and Hwang 2021, "Accurate Learning of Graph Representations with Graph Multiset
    Pooling". Called as any `Aggregation` is, with an index that need not be sorted. Every row takes
    part, so the call's `max_num_elements` has no effect.

    Args:
        channels: the width of the rows, and of the result.
        k: the number of seeds.
        num_encoder_blocks: the number of blocks of attention among the seeds.
        heads: the number of heads, which share out the channels.
        layer_norm: whether each block has layer norms.
        dropout: the probability that an attention weight is dropped.
    """

    def __init__(
        self,
        channels: int,
        k: int,
        num_encoder_blocks: int = 1,
        heads: int = 1,
        layer_norm: bool = False,
        dropout: float = 0.0,
        *,
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, graph: GraphsTuple | Data, *, deterministic: bool | None = None) -> Any: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
    ) -> Any: ...

class GraphSizeNorm(SpecModule):
    """x' = x / sqrt(n), where n is the number of nodes in the node's graph.

    Dwivedi et al. 2020, "Benchmarking Graph Neural Networks". Called as `LayerNorm` is.
    """

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Any: ...

class GravNetConv(SpecModule):
    """x'_i = W_1 x_i + W_2 [mean_j m_ij, max_j m_ij] + b, with m_ij = exp(-10 |s_i - s_j|^2) h_j.

    s and h are affine maps of x, and j runs over the k nodes whose s is nearest to s_i, i among
    them.

    Qasim et al. 2019, "Learning Representations of Irregular Particle-Detector Geometry with
    Distance-Weighted Graph Networks".

    Called with x [nodes, in_channels] and optionally batch, or a pair of each for sources and
    targets. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        space_dimensions: the width of s.
        propagate_dimensions: the width of h.
        k: the most neighbours of a node.
        num_workers: it changes nothing.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        space_dimensions: int,
        propagate_dimensions: int,
        k: int,
        num_workers: int | None = None,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = ...,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        batch: Features | None = None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class HANConv(SpecModule):
    """x'_i = sum_r b_r z_ri, over the edge types r that reach i's type, where for each head

        z_ri = relu(sum_j a_ij h_j),  a_ij = softmax_j leaky_relu(<src_r, h_j> + <dst_r, h_i>),
        b_r = softmax_r mean_i <q, tanh(K z_ri)>,

    and h is a linear map of x for each node type. Wang et al. 2019, "Heterogeneous Graph Attention
    Network".

    Called with a dict of x [nodes, in_channels] by node type, and a dict of the edges by (source
    type, relation, target type). Returns a dict of [nodes, out_channels] by node type, with None
    for a type that no edge type reaches. With `return_semantic_attention_weights=True`, a second
    dict has each node type's b [edge types], in the order of `metadata`.

    The mean in b is over all rows of a node type, so padded nodes or several graphs need `batch=`:
    a dict of each node's graph, or -1 for padding. Each graph then has a mean of its own, and b is
    [graphs, edge types]. Under `jax.jit`, a batch needs `batch_size=`.

    Args:
        in_channels: the width of the input, or a dict of them by node type.
        out_channels: the width of the output, which `heads` divides.
        metadata: the node types and the edge types.
        heads: the number of heads.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij.
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[tuple[str, str, str]]],
        heads: int = 1,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[tuple[str, str, str], Adj],
        return_semantic_attention_weights: bool = False,
        *,
        batch: Mapping[str, Array] | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...

class HEATConv(SpecModule):
    """x'_i = h_i + sum_j a_ij (W [h_j, f_ji] + b), with, for each head and over the sources j of i,

        a_ij = softmax_j leaky_relu(<att, [h_i, h_j, t_ji, f_ji]>).

    h is a linear map of x for each node type. t is the leaky ReLU of an embedding of the edge's
    type, and f that of a linear map of its features. Mo, Xing and Lv 2021, "Heterogeneous
    Edge-Enhanced Graph Attention Network For Multi-Agent Trajectory Prediction".

    Called with x [nodes, in_channels], the edges, node_type [nodes], edge_type [edges] and
    edge_attr [edges, edge_dim]. An edge of type -1 gets no attention. Returns [nodes, heads *
    out_channels], or [nodes, out_channels] without `concat`.

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        num_node_types, num_edge_types: the numbers of types.
        edge_type_emb_dim: the width of t.
        edge_dim: the width of the edge features.
        edge_attr_emb_dim: the width of f.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLUs.
        dropout: the probability that training drops an a_ij.
        root_weight: whether to add h_i.
        bias: whether the map to h has biases, and whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_node_types: int,
        num_edge_types: int,
        edge_type_emb_dim: int,
        edge_dim: int,
        edge_attr_emb_dim: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        root_weight: bool = True,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        node_type: Array,
        edge_type: Array,
        edge_attr: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[tuple[str, str, str], Adj],
        *,
        deterministic: bool | None = None,
    ) -> dict[str, Array]: ...

class HeteroBatchNorm(SpecModule):
    """x' = weight (x - E[x]) / sqrt(max(Var[x], eps)) + bias, for each channel over each type.

    Ioffe and Szegedy 2015, "Batch Normalization", with weights and statistics for each type. The
    running variance is that of the population, and a type with no rows keeps its statistics.

    Called with x [nodes, in_channels], type_vec [nodes], and optionally `batch=` [nodes]. A -1 in
    either marks a padded node, which is in no statistic.

    Args:
        in_channels: the width of the input.
        num_types: the number of types.
        eps: the least variance that is divided by.
        momentum, affine, track_running_stats, device: as in `BatchNorm`.
    """

    def __init__(
        self,
        in_channels: int,
        num_types: int,
        eps: float = 1e-05,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: object = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        type_vec: Array,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args_dict: object, deterministic: bool | None = None, **kwargs_dict: object
    ) -> dict[str, Array]: ...

class HeteroDictLinear(SpecModule):
    """x'_t = x_t W_t^T + b_t, for each type t.

    Called with a dict of x [..., in_channels] by type, which may leave types out. Returns a dict of
    [..., out_channels] for the same types.

    Args:
        in_channels: the width of the input, or a dict of them by type. A width of -1 is taken from
            the first input of its type.
        out_channels: the width of the output.
        types: the types, unless `in_channels` names them.
        bias, weight_initializer, bias_initializer: as in `Linear`.
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        types: Collection[str] | None = None,
        *,
        bias: bool = True,
        weight_initializer: str | None = None,
        bias_initializer: str | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x_dict: Mapping[str, Array], *, deterministic: bool | None = None
    ) -> dict[str, Array]: ...

class HeteroLayerNorm(SpecModule):
    """x' = weight_t (x - E[x]) / sqrt(Var[x] + eps) + bias_t, over a node's channels.

    Ba, Kiros and Hinton 2016, "Layer Normalization", with weights for each type t.

    Called with x [nodes, in_channels] and either type_vec [nodes] or, for nodes that are sorted by
    type, their offsets type_ptr [num_types + 1], which wins if both are given. A -1 in type_vec or
    in `batch=` [nodes] marks a padded node.

    Args:
        in_channels: the width of the input.
        num_types: the number of types.
        eps, affine, device: as in `LayerNorm`.
        mode: only "node".
    """

    def __init__(
        self,
        in_channels: int,
        num_types: int,
        eps: float = 1e-05,
        affine: bool = True,
        mode: str = "node",
        device: object = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        type_vec: Array | None = None,
        type_ptr: Array | Sequence[int] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class HeteroLinear(SpecModule):
    """x'_i = x_i W_t + b_t, where t is the type of row i.

    Called with x [..., in_channels] and type_vec [...], in any order. A type of -1 marks padding,
    and gives zeros. Returns [..., out_channels].

    Args:
        in_channels: the width of the input; or -1, to take it from the first input.
        out_channels: the width of the output.
        num_types: the number of types.
        is_sorted: a hint that is not needed, and cannot make the result wrong.
        bias, weight_initializer, bias_initializer: as in `Linear`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_types: int,
        is_sorted: bool = False,
        *,
        bias: bool = True,
        weight_initializer: str | None = None,
        bias_initializer: str | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, type_vec: Array, *, deterministic: bool | None = None
    ) -> Array: ...

class HypergraphConv(SpecModule):
    """X' = D^-1 H W B^-1 H^T X Theta + b, where H_ie is 1 if node i is in hyperedge e.

    Bai, Zhang and Torr 2021, "Hypergraph Convolution and Hypergraph Attention".

    W holds the hyperedges' weights, B their sizes, and D each node's sum of weights. With
    attention, each head has H_ie = softmax leaky_relu(<att, [Theta x_i, Theta h_e]>) in place of 1.

    Called with x [nodes, in_channels] and hyperedge_index [2, memberships], which has the nodes in
    row 0 and their hyperedges in row 1, or is a `Graph` of that. Then come hyperedge_weight
    [hyperedges], which is optional; hyperedge_attr [hyperedges, in_channels], the h_e of attention;
    and num_edges, the number of hyperedges, which `jax.jit` needs if no other argument has it.
    Returns [nodes, heads * out_channels], or [nodes, out_channels] without `concat`.

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        use_attention: whether H is learnt. The next five options are those of attention.
        attention_mode: "node" for a softmax over each hyperedge's nodes, or "edge" for one over
            each node's hyperedges.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an H_ie.
        bias: whether to add b.
        weights_in_degree_only: whether to leave W out of the product and keep it in D, as PyG
            does. It is for a model that PyG trained with hyperedge_weight.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        use_attention: bool = False,
        attention_mode: str = "node",
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        weights_in_degree_only: bool = False,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        hyperedge_index: Array | Graph,
        hyperedge_weight: Array | None = None,
        hyperedge_attr: Array | None = None,
        num_edges: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class InnerProductDecoder(SpecModule):
    """p_ij = sigmoid(z_i . z_j), the probability of an edge.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    A call takes `z` [nodes, channels] and the edges, and gives [edges], with 0 for a padded edge.
    With `sigmoid=False` it gives the logits.
    """

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self, z: Array, edge_index: Adj, sigmoid: bool = True, *, deterministic: bool | None = None
    ) -> Array: ...
    def forward_all(
        self, z: Array, sigmoid: bool = True, *, deterministic: bool | None = None
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, xs: Sequence[Array], *, deterministic: bool | None = None) -> Array: ...

class KGEModel(SpecModule):
    """The base of your own embedding of a knowledge graph: a row for each node and each relation.

    A call takes `head_index`, `rel_type` and `tail_index`, and gives a score for each triplet,
    which is higher for a likelier one. A triplet with a -1 is padding, and scores 0.

    In a subclass of a module, write the call and `loss` as in PyG, from `node_emb` and `rel_emb`.
    In a subclass of the spec, write `score(self, m, head_index, rel_type, tail_index)` and `loss`.

    Args:
        num_nodes, num_relations: how many there are.
        hidden_channels: the width of a row.
        sparse: whether the tables' gradients in torch are sparse, as in `Embedding`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def loss(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def random_sample(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float, float]: ...

class LEConv(SpecModule):
    """x'_i = W_3 x_i + b_3 + sum_j e_ji (W_1 x_j + b_1 - W_2 x_i), over the sources j of i.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations". The differences let it find local extrema.

    Called with x [nodes, in_channels] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges]. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        bias: whether to add b_1 and b_3.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class LSTMAggregation(SpecModule):
    """The last output of an LSTM that reads each group's rows in their order.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs". Called as
    any `Aggregation` is, with an index that need not be sorted.

    As in PyG, rows of zeros fill each group up to `max_num_elements`, so the result depends on that
    number. By default it is the size of the largest group; a trace needs it given, here or in the
    call. A group that is larger still is an error, or where nothing can raise gives NaN.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the LSTM's state, and by default of the result.
        max_num_elements: the number of steps.
        num_layers: the number of LSTMs, each of which reads the outputs of the one before.
        bias: whether the gates have biases.
        dropout: the probability that a value is dropped between two layers.
        bidirectional: whether each layer also reads backwards, which doubles the result's width.
        proj_size: a smaller width to which each output is mapped, unless it is 0.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        max_num_elements: int | None = None,
        num_layers: int = 1,
        bias: bool = True,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

class LabelPropagation(SpecModule):
    """Repeats Y' = clip(alpha S Y' + (1 - alpha) Y, 0, 1), num_layers times from Y' = Y.

    Zhu and Ghahramani 2002, "Learning from Labeled and Unlabeled Data with Label Propagation", in
    the form of Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph
    Neural Networks".

    S is D^-1/2 A D^-1/2, with no self-loops added. An edge_weight, or the values of a
    `SparseTensor`, are instead the entries of S itself. Other sparse matrices are A.

    Called with y, the edges, and optionally:

        mask         the nodes whose labels are known, as booleans or as indices
        edge_weight  [edges]
        post_step    a function of Y' that replaces the clip
        num_classes  the width of Y, which `jax.jit` and a `Shard` need if y holds classes

    y is floats [nodes, classes], or each node's class as an integer, with -1 for none. Returns
    [nodes, classes], which has no gradient.
    """

    def __init__(
        self,
        num_layers: int,
        alpha: float,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        y: Array,
        edge_index: Adj | Shard,
        mask: Array | None = None,
        edge_weight: Array | None = None,
        post_step: Callable[[Array], Array] | None = None,
        *,
        num_classes: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class LightGCN(SpecModule):
    """Scores a pair of nodes by <z_i, z_j>, where Z = sum_k alpha_k S^k E and E is trained.

    He et al. 2020, "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation". S is the matrix of `LGConv`, which gets the keyword-only options.

    Called with the edges among all users and items, and optionally edge_label_index [2, pairs] and
    edge_weight [edges]. Returns a score for each pair, or by default for each edge, and 0 for a
    padded one.

    Args:
        num_nodes: the number of users and items together.
        embedding_dim: the width of E.
        num_layers: the highest power of S.
        alpha: one number or num_layers + 1 of them; by default 1 / (num_layers + 1).
    """

    def __init__(
        self,
        num_nodes: int,
        embedding_dim: int,
        num_layers: int,
        alpha: float | Sequence[float] | Array | None = None,
        *,
        normalize: bool = True,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        aggr_kwargs: Mapping[str, Any] | None = None,
        flow: str = "source_to_target",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        edge_index: Adj,
        edge_label_index: Adj | None = None,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def get_embedding(
        self,
        edge_index: Adj,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def predict_link(
        self,
        edge_index: Adj,
        edge_label_index: Adj | None = None,
        edge_weight: Array | None = None,
        prob: bool = False,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def recommend(
        self,
        edge_index: Adj,
        edge_weight: Array | None = None,
        src_index: Array | None = None,
        dst_index: Array | None = None,
        k: int = 1,
        sorted: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def link_pred_loss(
        self,
        pred: Array,
        edge_label: Array,
        *,
        weight: Array | None = None,
        pos_weight: Array | None = None,
        reduction: str = "mean",
        mask: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def recommendation_loss(
        self,
        pos_edge_rank: Array,
        neg_edge_rank: Array,
        node_id: Array | None = None,
        lambda_reg: float = 0.0001,
        *,
        mask: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, x: Array, *, deterministic: bool | None = None) -> Array: ...

class MFConv(SpecModule):
    """x'_i = W_l[d] sum_j x_j + b[d] + W_r[d] x_i, where d is the number of sources j of i.

    Duvenaud et al. 2015, "Convolutional Networks on Graphs for Learning Molecular Fingerprints".

    Called as `SAGEConv` is. Returns [targets, out_channels].

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        max_degree: the largest d with weights of its own, which also serve all higher degrees.
        bias: whether to add b[d].
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        max_degree: int = 10,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        return_emb: bool | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Any: ...

class MLPAggregation(SpecModule):
    """MLP([x_1, ..., x_n, 0, ..., 0]): each group's rows in their order, filled up with zeros.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any `Aggregation`
    is, with an index that need not be sorted. A batch norm counts no empty group.

    Args:
        in_channels: the width of the rows.
        out_channels: the width of the result.
        max_num_elements: the number of rows that the MLP takes. A larger group is an error, or
            where nothing can raise gives NaN.
        num_layers, hidden_channels: the size of the MLP; or else `channel_list`, with every width.
        dropout, act, act_first, act_kwargs, norm, norm_kwargs, plain_last, bias: as in `MLP`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        max_num_elements: int,
        *,
        channel_list: Sequence[int] | None = None,
        hidden_channels: int | None = None,
        num_layers: int | None = None,
        dropout: float | Sequence[float] = 0.0,
        act: str | Layer | Callable[..., object] | None = "relu",
        act_first: bool = False,
        act_kwargs: Mapping[str, Any] | None = None,
        norm: str | Layer | Callable[..., object] | None = "batch_norm",
        norm_kwargs: Mapping[str, Any] | None = None,
        plain_last: bool = True,
        bias: bool | Sequence[bool] = True,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MaxAggregation(SpecModule):
    """The maximum of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MeanAggregation(SpecModule):
    """The mean of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MeanSubtractionNorm(SpecModule):
    """x' = x - E[x], for each channel over each graph.

    Yang et al. 2020, "Revisiting Over-smoothing in Deep GCNs".

    Called with x [nodes, ...], and optionally batch [nodes], which gives each node's graph or -1
    for padding. Under `jax.jit`, a batch needs the number of graphs, as dim_size or as batch_size.
    """

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        dim_size: int | None = None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class MedianAggregation(SpecModule):
    """For each feature, a group's middle value; or the lower of its two middle values.

    Called as any `Aggregation` is. A group that holds a NaN gives NaN for that feature.

    Args:
        fill_value: the result for an empty group.
    """

    def __init__(
        self, fill_value: float = 0.0, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MeshCNNConv(SpecModule):
    """x'_i = W_0 x_i + W_1 |x_a - x_c| + W_2 (x_a + x_c) + W_3 |x_b - x_d| + W_4 (x_b + x_d).

    A node i is an edge of a mesh of triangles. Counter-clockwise from it, a and b are the other
    edges of one of its triangles, and c and d those of the other.

    Hanocka et al. 2019, "MeshCNN: A Network with an Edge".

    Called with x [nodes, in_channels] and an edge_index with the four columns (a, i), (b, i),
    (c, i), (d, i) in a row for each i. A node with no columns gets W_0 x_i. Any other order is an
    error, or gives NaN in a trace. Returns [nodes, out_channels]. batch and batch_size are as in
    `GINConv`.

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        kernels: five networks in place of W_0 to W_4, which by default are affine maps.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernels: Sequence[Layer | Callable[..., object]] | None = None,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class MessageNorm(SpecModule):
    """msg' = scale |x| msg / |msg|, which gives each aggregate the length of its node's features.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    Called with x [nodes, features], the aggregated messages msg [nodes, channels], and optionally
    the p of the norm | |, which is positive or `math.inf`. Returns [nodes, channels].

    Args:
        learn_scale: whether the scale, which starts at 1, is trained.
        device: where a torch module starts. The JAX hosts place arrays by JAX's own rules.
    """

    def __init__(
        self,
        learn_scale: bool = False,
        device: object = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, x: Array, msg: Array, p: float = 2.0, *, deterministic: bool | None = None
    ) -> Array: ...

class MetaLayer(SpecModule):
    """Updates the features of the edges, then of the nodes, then of the graphs:

        edge_attr = edge_model(x of the sources, x of the targets, edge_attr, u, the edges' batch)
        x = node_model(x, edge_index, edge_attr, u, batch)
        u = global_model(x, edge_index, edge_attr, u, batch)

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    Called with x [nodes, ...], the edges, and optionally edge_attr [edges, ...], u [graphs, ...]
    and batch [nodes]. Returns (x, edge_attr, u).

    Each model is a spec, a module of the host, a function, or None to change nothing. For a padded
    edge, `edge_model` gets a copy of a real edge's features and a batch of -1, its batch norms
    leave the edge out, and its result becomes zeros. The two other models get the edges as they
    came, so they should read them with `xgnn.ops`, which knows padding.
    """

    def __init__(
        self,
        edge_model: Layer | Callable[..., object] | None = None,
        node_model: Layer | Callable[..., object] | None = None,
        global_model: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        u: Array | None = None,
        batch: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array | None, Array | None]: ...

class MinAggregation(SpecModule):
    """The minimum of each group, or 0. Called as any `Aggregation` is."""

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MixHopConv(SpecModule):
    """X' = [S^p X W_p^T for p in powers] + b, with the terms side by side.

    Abu-El-Haija et al. 2019, "MixHop: Higher-Order Graph Convolutional Architectures via Sparsified
    Neighborhood Mixing". S is the matrix of `GCNConv`, whose call this shares. Returns [nodes,
    len(powers) * out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of each term.
        powers: those of S; by default 0, 1 and 2.
        add_self_loops: whether S has a self-loop for each node.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        powers: Sequence[int] | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class MulAggregation(SpecModule):
    """The product of each group, or 1. Called as any `Aggregation` is."""

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class Node2Vec(SpecModule):
    """A trained vector for each node, which is near those of the nodes that random walks meet next.

    Grover and Leskovec 2016, "node2vec: Scalable Feature Learning for Networks".

    Called with node ids, or with nothing for all nodes, it returns their vectors. To train it, take
    `loss(pos_rw, neg_rw)` of each batch of `loader(batch_size=..., shuffle=True)`.

    Args:
        edge_index: [2, edges]. The module keeps a copy on the host, which no checkpoint holds.
        embedding_dim: the width of the vectors.
        walk_length: the nodes in a walk, its start included. At a dead end a walk stays.
        context_size: the nodes in each window of a walk. The first is paired with each other one.
        walks_per_node: how many walks leave from each start.
        p: a step back to the node before has the weight 1/p.
        q: a step to a node that the one before has no edge to has the weight 1/q.
        num_negative_samples: the number of walks that jump to any node, for each true walk.
        num_nodes: by default one more than the largest index.
        sparse: as in `Embedding`.
    """

    def __init__(
        self,
        edge_index: Array | Graph | FixedEdges,
        embedding_dim: int,
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        num_nodes: int | None = None,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, batch: Array | None = None, *, deterministic: bool | None = None
    ) -> Array: ...
    def pos_sample(self, batch: Array, *, deterministic: bool | None = None) -> Array: ...
    def neg_sample(self, batch: Array, *, deterministic: bool | None = None) -> Array: ...
    def sample(
        self, batch: Array | Sequence[int], *, deterministic: bool | None = None
    ) -> tuple[Array, Array]: ...
    def loader(
        self, *, deterministic: bool | None = None, **kwargs: Any
    ) -> Loader[tuple[Array, Array]]: ...
    def loss(self, pos_rw: Array, neg_rw: Array, *, deterministic: bool | None = None) -> Array: ...
    @staticmethod
    def test(
        train_z: Array,
        train_y: Array,
        test_z: Array,
        test_y: Array,
        solver: str = "lbfgs",
        *args: object,
        **kwargs: object,
    ) -> float: ...

class PANConv(SpecModule):
    """X' = M X W^T + b, with M = Z^-1/2 (sum_n w_0 w_1 ... w_n A^n) Z^-1/2 for n up to filter_size.

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks". As in
    PyG, Z counts the nodes from which each node is reached in up to filter_size steps.

    Called with x [nodes, in_channels] and the edges. Returns [nodes, out_channels], and M for a
    `PANPooling`: a `TransitionMatrix`, or a `SparseTensor` if the edges were one. A `capacity` pads
    M to that many entries, and adds the number needed as a last result. `jax.jit` needs one.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        filter_size: the length of the longest walks.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        filter_size: int,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        *,
        capacity: int | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...

class PANPooling(SpecModule):
    """As `TopKPooling`, with the scores y_j = nonlinearity(beta_1 <p, x_j> + beta_2 sum_i M_ij).

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    Called with x [nodes, in_channels], the matrix M of a `PANConv` or any sparse matrix with
    values, and optionally batch. Returns what `TopKPooling` does, with the kept entries of M as the
    edges and their weights. batch_size, capacity and the options are as there.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        min_score: float | None = None,
        multiplier: float = 1.0,
        nonlinearity: str | Layer | Callable[..., object] | None = "tanh",
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        M: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
        deterministic: bool | None = None,
    ) -> Any: ...

class PDNConv(SpecModule):
    """`GCNConv`, where each edge has the weight sigmoid(W_2 relu(W_1 e_ji + b_1) + b_2).

    Rozemberczki et al. 2021, "Pathfinder Discovery Networks for Neural Message Passing".

    Called with x [nodes, in_channels], the edges, and optionally edge_attr e [edges, edge_dim].
    Without e, the weights are 1, or a sparse matrix's values. Returns [nodes, out_channels].

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        edge_dim: the width of the edge features.
        hidden_channels: the width that W_1 gives.
        add_self_loops: whether `normalize` first gives a loop of weight 1 to each node without one.
        normalize: whether to divide by the roots of the degrees, as `GCNConv` does.
        bias: whether to add a bias to the output.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        edge_dim: int,
        hidden_channels: int,
        add_self_loops: bool = True,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class PNA(SpecModule):
    """A stack of `PNAConv`.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    Its call and its options are those of `GCN`, with edge_attr in place of edge_weight. Each
    convolution gets the keyword-only options, of which `aggregators`, `scalers` and `deg` are
    required. `act` comes between the convolutions; the networks inside them have a ReLU.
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
        aggregators: Sequence[str | Layer | Callable[..., object]] | None = None,
        scalers: Sequence[str] | None = None,
        deg: Array | Sequence[float] | None = None,
        edge_dim: int | None = None,
        towers: int = 1,
        pre_layers: int = 1,
        post_layers: int = 1,
        divide_input: bool = False,
        train_norm: bool = False,
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Any,
        edge_index: Any,
        edge_weight: Array | None = None,
        edge_attr: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    @staticmethod
    def get_degree_histogram(
        loader: Iterable[Data],
    ) -> numpy.ndarray[tuple[Any, ...], numpy.dtype[numpy.int64]]: ...

class PPFConv(SpecModule):
    """x'_i = global_nn(max_j local_nn([x_j, f_ij])), over the sources j of i, with the features

        f_ij = [|d|, angle(n_i, d), angle(n_j, d), angle(n_i, n_j)],  d = pos_j - pos_i,

    which no rotation changes. An angle with a vector of no length is 0.

    Deng, Birdal and Ilic 2018, "PPFNet: Global Context Aware Local Features for Robust 3D Point
    Matching".

    Called with x [nodes, features] or None, pos [nodes, 3], the normals n [nodes, 3], and the
    edges; or with a pair for sources and targets in place of each array. batch and batch_size are
    as in `GINConv`.

    Args:
        local_nn: maps each edge, [edges, features + 4], if it is given.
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features | None,
        pos: Features,
        normal: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class PerformerAttention(SpecModule):
    """x'_i = W sum_j <f(q_i), f(k_j)> v_j / sum_j <f(q_i), f(k_j)> + b, for each head.

    Choromanski et al. 2021, "Rethinking Attention with Performers". q, k and v are linear maps of
    x, and f(q) = kernel(P q) + 0.001 for a random P, which is saved but not trained.

    Called with x [graphs, nodes, channels] and optionally a mask [graphs, nodes] that is false for
    padding; or with x [nodes, channels] and optionally `batch`, `batch_size` and `max_num_nodes`,
    as `GPSConv` is. j runs over the real nodes of i's graph. The result has the shape of x.

    Args:
        channels: the width of the input and of the output.
        heads: the number of heads.
        head_channels: the width of each head; None shares out the channels.
        kernel: a name, a function or a module, whose results are not negative.
        qkv_bias: whether q, k and v have biases.
        attn_out_bias: whether to add b.
        dropout: the probability that a value of the output is dropped.
    """

    def __init__(
        self,
        channels: int,
        heads: int,
        head_channels: int | None = 64,
        kernel: str | Layer | Callable[..., object] | None = "relu",
        qkv_bias: bool = False,
        attn_out_bias: bool = True,
        dropout: float = 0.0,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        mask: Array | None = None,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def redraw_projection_matrix(self, *, deterministic: bool | None = None) -> None: ...

class PointGNNConv(SpecModule):
    """x'_i = x_i + mlp_g(max_j mlp_f([pos_j - pos_i + mlp_h(x_i), x_j])), over the sources j of i.

    Shi and Rajkumar 2020, "Point-GNN: Graph Neural Network for 3D Object Detection in a Point
    Cloud".

    Called with x [nodes, features], pos [nodes, axes], and the edges; or with a pair for sources
    and targets in place of each array. Returns the shape of the targets' x. batch and batch_size
    are as in `GINConv`.

    Args:
        mlp_h: maps each edge's x_i to a shift of the target's position, [edges, axes].
        mlp_f: maps each edge, [edges, axes + features].
        mlp_g: maps each target's aggregate to [targets, features].
    """

    def __init__(
        self,
        mlp_h: Layer | Callable[..., object],
        mlp_f: Layer | Callable[..., object],
        mlp_g: Layer | Callable[..., object],
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "max",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features | None,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class PointTransformerConv(SpecModule):
    """x'_i = sum_j a_ij (W x_j + d_ij), over the sources j of i, with a weight for each channel:

        a_ij = softmax_j attn_nn(W_dst x_i - W_src x_j + d_ij),  d_ij = pos_nn(pos_i - pos_j).

    Zhao et al. 2021, "Point Transformer".

    Called with x [nodes, in_channels], pos [nodes, 3], and the edges; or with a pair for sources
    and targets in place of each array. Returns [targets, out_channels]. batch and batch_size are as
    in `GINConv`.

    Args:
        in_channels: the width of the input, or of the sources and the targets.
        out_channels: the width of the output.
        pos_nn: maps an offset to [edges, out_channels]. By default it is a linear map of 3 axes.
        attn_nn: maps each edge's scores, [edges, out_channels], if it is given.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        pos_nn: Layer | Callable[..., object] | None = None,
        attn_nn: Layer | Callable[..., object] | None = None,
        add_self_loops: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class PolynomialCutoff(SpecModule):
    """1 - u^p (1 + p (1 - u) + p (p + 1) (1 - u)^2 / 2), for u = d / cutoff.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs". It is 0 from `cutoff`
    on, where its first two derivatives are 0 too.
    """

    def __init__(
        self, cutoff: float = 5.0, p: int = 6, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(self, dist: Array, *, deterministic: bool | None = None) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class QuantileAggregation(SpecModule):
    """For each feature, the value at place q (n - 1) among a group's n values in ascending order.

    Called as any `Aggregation` is. A group that holds a NaN gives NaN for that feature.

    Args:
        q: a number in [0, 1]; or a list of them, whose results are joined.
        interpolation: what a place between two values gives: the "lower" one, the "higher" one,
            the "nearest", their "midpoint", or a "linear" mix of them.
        fill_value: the result for an empty group.
    """

    def __init__(
        self,
        q: float | Sequence[float],
        interpolation: str = "linear",
        fill_value: float = 0.0,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class RGATConv(SpecModule):
    """x'_i = sum_j a_ij z_j + b over the edges into i, where z = x W_r for the edge's relation r.

    Busbridge et al. 2019, "Relational Graph Attention Networks".

    For each head, a is the softmax of leaky_relu(z_i Q + z_j K + e_ji W_e E), or of the product of
    those three terms. Zhang and Xie 2020, "Improving Attention Mechanism in Graph Neural Networks
    via Cardinality Preservation", has the options of `mod`.

    Called with x [nodes, in_channels], or ids [nodes] that stand for one-hot rows, or a pair of
    either; the edges; edge_type as in `RGCNConv`; and optionally edge_attr [edges, edge_dim] and
    size (sources, targets). Returns [targets, heads * dim * out_channels], or [targets, dim *
    out_channels] without `concat`. With `return_attention_weights=True` it returns that and
    (edge_index, a [edges, heads * dim]).

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        num_relations: the number of edge types.
        num_bases: if given, each W_r combines this many shared matrices.
        num_blocks: if given, each W_r is block-diagonal with this many blocks.
        mod: how the result reflects the number n of edges into i. "additive" adds w sum_j z_j, and
            "f-additive" sum_j z_j. "scaled" multiplies by a small network of n, and "f-scaled" by
            n. None does neither.
        attention_mechanism: "across-relation" for a softmax over all the edges into i, or
            "within-relation" for one over those of each relation.
        attention_mode: "additive-self-attention" for the sum of the three terms, or
            "multiplicative-self-attention" for their product.
        heads: the number of heads.
        dim: the number of weights a that each head has for an edge. The sum allows only 1.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an a_ij, if there is no `mod`.
        edge_dim: the width of the edge features, if there are any.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_relations: int,
        num_bases: int | None = None,
        num_blocks: int | None = None,
        mod: str | None = None,
        attention_mechanism: str = "across-relation",
        attention_mode: str = "additive-self-attention",
        heads: int = 1,
        dim: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        edge_dim: int | None = None,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
        *,
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        root_weight: whether to add W_skip x_i. None leaves it out but holds W_skip.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        act: str | Layer | Callable[..., object] | None = "sigmoid",
        edge_dim: int | None = None,
        root_weight: bool | None = True,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class RotatE(SpecModule):
    """score(h, r, t) = margin - || e_h * exp(i e_r) - e_t ||, for complex rows e_h and e_t.

    Sun et al. 2019, "RotatE: Knowledge Graph Embedding by Relational Rotation in Complex Space".

    It has the call, the methods and the other options of `KGEModel`. The norm is Euclidean, as in
    PyG. `rel_emb` has the angles, and `node_emb_im` the imaginary parts.

    Args:
        margin: the distance at which a triplet is as likely to be true as false.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def loss(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def random_sample(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float, float]: ...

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
        root_weight: whether to add W_r x_i. None leaves it out but holds W_r, as in `DirGNNConv`.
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
        root_weight: bool | None = True,
        project: bool = False,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SSGConv(SpecModule):
    """X' = H W^T + b, where H = alpha X + (1 - alpha) / K sum_{k=1..K} S^k X.

    Zhu and Koniusz 2021, "Simple Spectral Graph Convolution". S is the matrix of `GCNConv`, whose
    call and options this shares.

    Args:
        in_channels: the width of the input, or -1 to take it from the first one.
        out_channels: the width of the output.
        alpha: the share of X in H.
        K: the number of hops.
        cached: as in `GCNConv`. It keeps H too, if X needs no gradient.
        add_self_loops: whether S has a self-loop for each node.
        bias: whether to add b.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        alpha: float,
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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(self, *args: Any, deterministic: bool | None = None, **kwargs: Any) -> Any: ...

class Set2Set(SpecModule):
    """Repeats q = LSTM([q, r]) and r = sum_i softmax_i(<x_i, q>) x_i, and returns [q, r].

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets". Called as any
    `Aggregation` is. It maps x [rows, in_channels] to [groups, 2 * in_channels].

    Args:
        in_channels: the width of the rows.
        processing_steps: how often it repeats.
        num_layers, bias, dropout: those of the LSTM, as in `LSTMAggregation`.
    """

    def __init__(
        self,
        in_channels: int,
        processing_steps: int,
        *,
        num_layers: int = 1,
        bias: bool = True,
        dropout: float = 0.0,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SetTransformerAggregation(SpecModule):
    """Attention among each group's rows, then from trained seeds to them, then among the seeds.

    Lee et al. 2019, "Set Transformer: A Framework for Attention-based Permutation-Invariant Neural
    Networks"; Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts". Called as any
    `Aggregation` is, with an index that need not be sorted.

    Args:
        channels: the width of the rows, and of each seed's result.
        num_seed_points: the number of seeds.
        num_encoder_blocks: the number of blocks of attention among the rows.
        num_decoder_blocks: the same among the seeds.
        heads: the number of heads, which share out the channels.
        concat: whether the seeds' results are joined, or else averaged.
        layer_norm: whether each block has layer norms.
        dropout: the probability that an attention weight is dropped.
        max_num_elements: a bound on the size of a group, which the call may give too. It changes no
            result, but without it the encoder under `jax.jit` scores every pair of rows. A larger
            group is an error, or where nothing can raise gives NaN.
    """

    def __init__(
        self,
        channels: int,
        num_seed_points: int = 1,
        num_encoder_blocks: int = 1,
        num_decoder_blocks: int = 1,
        heads: int = 1,
        concat: bool = True,
        layer_norm: bool = False,
        dropout: float = 0.0,
        *,
        max_num_elements: int | None = None,
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Array: ...

class SignedConv(SpecModule):
    """x' = [p', n'], from the mean P over a node's positive sources and N over its negative ones.

    In a network's first layer:

        p' = W_pos_l P(x) + W_pos_r x + b_pos
        n' = W_neg_l N(x) + W_neg_r x + b_neg

    In a later one, whose x is [p, n]:

        p' = W_pos_l [P(p), N(n)] + W_pos_r p + b_pos
        n' = W_neg_l [P(n), N(p)] + W_neg_r n + b_neg

    Derr, Ma and Tang 2018, "Signed Graph Convolutional Network".

    Called with x or a pair for sources and targets, the positive edges and the negative edges.
    Returns [targets, 2 * out_channels].

    Args:
        in_channels: the width of x in the first layer, and of p and of n in a later one; or -1.
        out_channels: the width of p' and of n'.
        first_aggr: whether this is the first layer.
        bias: whether to add b_pos and b_neg.
        aggr: a name, a list or an aggregation, in place of the mean.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        first_aggr: bool,
        bias: bool = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "mean",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        pos_edge_index: Adj | Shard,
        neg_edge_index: Adj | Shard,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SimpleConv(SpecModule):
    """x'_i = aggr_j e_ji x_j, over the sources j of i. It has no weights of its own.

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns a row for each target.

    Args:
        aggr: a name such as "max", a list of them, or an aggregation.
        combine_root: what becomes of x_i: "sum" adds it to the result, "cat" puts it before the
            result, "self_loop" sends it along one more edge, of weight 1, and None leaves it out.
    """

    def __init__(
        self,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "sum",
        combine_root: str | None = None,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SortAggregation(SpecModule):
    """Each group's k rows with the largest last feature, joined in that order.

    Zhang et al. 2018, "An End-to-End Deep Learning Architecture for Graph Classification". Called
    as any `Aggregation` is, with an index that need not be sorted. It maps x [rows, features] to
    [groups, k * features]. Zeros fill up a smaller group, ties go to the earlier row, and NaN comes
    first. Every row takes part, so the call's `max_num_elements` has no effect.

    Args:
        k: the number of rows to keep.
    """

    def __init__(self, k: int, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class StdAggregation(SpecModule):
    """The square root of `VarAggregation`. As in PyG, it is 0 for a variance up to 1e-5."""

    def __init__(
        self, semi_grad: bool = False, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SumAggregation(SpecModule):
    """The sum of each group. Called as any `Aggregation` is."""

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class SuperGATConv(SpecModule):
    """x'_i = sum_j softmax_j leaky_relu(e_ij) z_j + b, where z = W x and, for each head,

        e_ij = (<att_l, z_j> + <att_r, z_i>) sigmoid(<z_i, z_j>) or <z_i, z_j> / sqrt(out_channels).

    Kim and Oh 2021, "How to Find Your Friendly Neighborhood: Graph Attention Design with
    Self-Supervision".

    A second loss trains the dot product to tell edges from other pairs of nodes. In torch and NNX,
    add `get_attention_loss()` after a call. In any host, add `attention_loss(x, edge_index)`.

    Called with x [nodes, in_channels] and the edges. That loss may also get neg_edge_index [2,
    pairs], in place of drawn pairs; and batch, which keeps drawn pairs within their graphs and off
    padded nodes. Returns [nodes, heads * out_channels], or [nodes, out_channels] without `concat`.

    Args:
        in_channels: the width of the input.
        out_channels: the width of each head.
        heads: the number of heads.
        concat: whether the heads are joined; otherwise they are averaged.
        negative_slope: that of the leaky ReLU.
        dropout: the probability that training drops an attention weight.
        add_self_loops: whether one self-loop for each node replaces any stored ones.
        bias: whether to add b.
        attention_type: "MX" for the first e_ij, or "SD" for the second.
        neg_sample_ratio: how many other pairs the loss takes for each edge that it takes.
        edge_sample_ratio: the probability that the loss takes an edge.
        is_undirected: a hint that is not needed: no drawn pair is an edge in either direction.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        bias: bool = True,
        attention_type: str = "MX",
        neg_sample_ratio: float = 0.5,
        edge_sample_ratio: float = 1.0,
        is_undirected: bool = False,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def get_attention(
        self,
        edge_index_i: Array,
        x_i: Array,
        x_j: Array,
        num_nodes: int | None,
        return_logits: bool = False,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def positive_sampling(
        self, edge_index: Array, *, deterministic: bool | None = None
    ) -> Array: ...
    def negative_sampling(
        self,
        edge_index: Array,
        num_nodes: int,
        batch: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def get_attention_loss(self, *, deterministic: bool | None = None) -> Array: ...
    def attention_loss(
        self,
        x: Array,
        edge_index: Adj,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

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
        name: str | None = None,
        parent: object = ...,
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
        deterministic: bool | None = None,
    ) -> Any: ...

class TransE(SpecModule):
    """score(h, r, t) = -|| e_h / ||e_h|| + e_r - e_t / ||e_t|| ||, in the p-norm.

    Bordes et al. 2013, "Translating Embeddings for Modeling Multi-relational Data".

    It has the call, the methods and the other options of `KGEModel`.

    Args:
        margin: by how much `loss` wants a triplet to score above its negative.
        p_norm: the order of the norms.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        p_norm: float = 1.0,
        sparse: bool = False,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def loss(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...
    def random_sample(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        *,
        deterministic: bool | None = None,
        **kwargs: Any,
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float, float]: ...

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
        root_weight: whether to add W_skip x_i. None leaves it out but holds the gate.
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
        root_weight: bool | None = True,
        *,
        flow: str = "source_to_target",
        node_dim: int = 0,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Any: ...

class VGAE(SpecModule):
    """A variational graph autoencoder: z ~ N(mu, exp(logstd)^2), with mu, logstd = encoder(...).

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    A call gives `(mu, logstd)`, and `encode` gives `z`. The loss is `recon_loss` plus `kl_loss`
    over the number of nodes.

    Args:
        encoder: a spec or a module, which gives two arrays [nodes, channels].
        decoder: as in `GAE`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Any: ...
    def encode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def decode(
        self, *args: object, deterministic: bool | None = None, **kwargs: object
    ) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def test(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj,
        *,
        deterministic: bool | None = None,
    ) -> tuple[float, float]: ...
    def reparametrize(
        self, mu: Array, logstd: Array, *, deterministic: bool | None = None
    ) -> Array: ...
    def kl_loss(
        self,
        mu: Array | None = None,
        logstd: Array | None = None,
        *,
        batch: Array | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class VarAggregation(SpecModule):
    """E[x^2] - E[x]^2 over each group. Called as any `Aggregation` is.

    With `semi_grad`, the first term has no gradient.
    """

    def __init__(
        self, semi_grad: bool = False, *, name: str | None = None, parent: object = ...
    ) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class VariancePreservingAggregation(SpecModule):
    """sum_i x_i / sqrt(n), over each group of n rows; or 0.

    Schneckenreiter et al. 2024, "GNN-VPA: A Variance-Preserving Aggregation Strategy for Graph
    Neural Networks". Called as any `Aggregation` is.
    """

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class WLConv(SpecModule):
    """x'_i = a colour for the pair of x_i and the multiset of x_j, over the sources j of i.

    Weisfeiler and Leman 1968, "The Reduction of a Graph to Canonical Form and the Algebra Which
    Appears Therein".

    Called with x, as integers [nodes] or one-hot rows, and the edges. Returns integers [nodes]. A
    node with -1 in batch is padding, and gets -1.

    The colours are 0, 1, 2... in the order in which their pairs are first met. The module keeps
    each whole pair in `hashmap` until `reset_parameters`, so colours agree across calls and graphs,
    and never collide. A checkpoint does not hold that table, and a pickle does. Since the table
    grows with the values of the input, a call cannot be traced or compiled, nor take a `Shard`.
    """

    def __init__(self, *, name: str | None = None, parent: object = ...) -> None: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...
    def histogram(
        self,
        x: Array,
        batch: Array | None = None,
        norm: bool = False,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

class WLConvContinuous(SpecModule):
    """x'_i = (x_i + sum_j e_ji x_j / sum_j e_ji) / 2, over the sources j of i. It has no weights.

    Togninalli et al. 2019, "Wasserstein Weisfeiler-Lehman Graph Kernels".

    Called with x [nodes, features] or a pair for sources and targets, the edges, and optionally
    edge_weight e [edges] and size (sources, targets). Returns [targets, features]. For
    (x_source, None), that is the weighted mean alone.
    """

    def __init__(
        self,
        *,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
        aggr_kwargs: Mapping[str, Any] | None = None,
        aggr: str
        | Layer
        | Callable[..., object]
        | Sequence[str | Layer | Callable[..., object]] = "add",
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        deterministic: bool | None = None,
    ) -> Array: ...

class XConv(SpecModule):
    """x'_i = conv([mlp1(P_i), X_i]^T mlp2(P_i)), over the K points that are nearest to i.

    P_i holds their offsets from i, nearest first and i among them, and X_i their features. mlp1
    maps each offset, mlp2 makes a matrix [K, K] of them all, and conv is a depthwise convolution
    and then a linear map.

    Li et al. 2018, "PointCNN: Convolution On X-Transformed Points".

    Called with x [nodes, in_channels], or None if `in_channels` is 0; pos [nodes, dim]; and
    optionally batch. Returns [nodes, out_channels]. In a graph with too few points, i itself stands
    for the neighbours that it lacks.

    Args:
        in_channels: the width of the input.
        out_channels: the width of the output.
        dim: the number of axes of a position.
        kernel_size: K.
        hidden_channels: the width that mlp1 gives; by default a quarter of `in_channels`.
        dilation: the step through the nearest points: 2 takes the first, the third, and so on.
        bias: whether the last map has a bias.
        num_workers: it changes nothing.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        dim: int,
        kernel_size: int,
        hidden_channels: int | None = None,
        dilation: int = 1,
        bias: bool = True,
        num_workers: int = 1,
        *,
        name: str | None = None,
        parent: object = ...,
    ) -> None: ...
    def __call__(
        self,
        x: Array | None,
        pos: Array,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        deterministic: bool | None = None,
    ) -> Array: ...

custom_calls = targets

def to_hetero(
    module: Layer | Callable[..., object],
    metadata: tuple[Sequence[str], Sequence[tuple[str, str, str]]],
    aggr: str = "sum",
    *,
    name: str | None = None,
) -> flax.linen.Module: ...
