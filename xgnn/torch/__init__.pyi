# Written by tools/write_stubs.py. Do not edit.
# mypy: disable-error-code="override"
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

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
from xgnn.ops import FixedEdges, GroupResults
from xgnn.spec import Array, Loader
from xgnn.torch import inits as inits, scatter as scatter
from xgnn.torch.acceleration import accelerate as accelerate
from xgnn.torch.habits import (
    AggregationModule,
    AttentiveFPModule,
    BuiltInConvolution,
    Container,
    DropoutModule,
    HeteroConvModule,
    SequentialModule,
    StackModule,
    VariationalModule,
)
from xgnn.torch.hetero import to_hetero as to_hetero
from xgnn.torch.message_passing import MessagePassing as MessagePassing
from xgnn.torch.modules import SpecModule, module as module
from xgnn.torch.norms import LayerNormModule, NormModule

class AGNNConv(BuiltInConvolution):
    r"""Attention by the cosine similarity of two nodes' features.

    Thekumparampil et al. 2018, "Attention-based Graph Neural Network for Semi-supervised Learning".

    $$
    x'_i = \sum_{j \to i} \operatorname{softmax}_j\left(\beta \cos(x_i, x_j)\right) x_j
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        requires_grad: Whether to train $\beta$, which starts at 1.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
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
    ) -> None: ...
    def forward(self, x: Array, edge_index: Adj | Shard) -> Array: ...
    def __call__(self, x: Array, edge_index: Adj | Shard) -> Array: ...

class APPNP(BuiltInConvolution):
    r"""Spreads features by personalised PageRank. It has no weights.

    Gasteiger, Bojchevski and Günnemann 2019, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank".

    $$
    \begin{aligned}
    H_0 &= X \\
    H_k &= (1 - \alpha) S H_{k-1} + \alpha X \\
    X' &= H_K
    \end{aligned}
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        K: The number of steps.
        alpha: The probability $\alpha$ of returning to the input at each step.
        dropout: The probability that a training step drops an entry of $S$.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class ARGA(Container):
    r"""A `GAE` with a discriminator, which pushes the embeddings towards a normal distribution.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    The discriminator $D$ learns to tell the embeddings $z_i$ from noise
    $n_i \sim \mathcal{N}(0, I)$, and the encoder learns to fool it:

    $$
    \begin{aligned}
    L_{\text{discriminator}} &= -\operatorname{mean}_i \log D(n_i) - \operatorname{mean}_i \log(1 -
      D(z_i)) \\
    L_{\text{reg}} &= -\operatorname{mean}_i \log D(z_i)
    \end{aligned}
    $$

    Call it, or `encode`, with the arguments of the encoder. It returns `z` of shape
    `[nodes, channels]`. Train the discriminator on `discriminator_loss`, and the encoder on
    `recon_loss` plus `reg_loss`.

    Args:
        encoder: A spec or a module that gives `z`. A module keeps its weights.
        discriminator: Maps `[nodes, channels]` to the logit that each row is noise.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        discriminator: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(self, *args: object, **kwargs: object) -> Any: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...
    def encode(self, *args: object, **kwargs: object) -> Array: ...
    def decode(self, *args: object, **kwargs: object) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
    ) -> Array: ...
    def test(self, z: Array, pos_edge_index: Adj, neg_edge_index: Adj) -> tuple[float, float]: ...
    def reg_loss(self, z: Array, *, batch: Array | None = None) -> Array: ...
    def discriminator_loss(self, z: Array, *, batch: Array | None = None) -> Array: ...

class ARGVA(VariationalModule):
    """A `VGAE` with the discriminator of an `ARGA`. It has the methods of both.

    Pan et al. 2018, "Adversarially Regularized Graph Autoencoder for Graph Embedding".

    Call it with the arguments of the encoder, and it returns `(mu, logstd)`, both
    `[nodes, channels]`. `encode` takes the same arguments and returns `z`.

    Args:
        encoder: A spec or a module that gives `(mu, logstd)`.
        discriminator: Maps `[nodes, channels]` to the logit that each row is noise.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        discriminator: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(self, *args: object, **kwargs: object) -> Any: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...
    def encode(self, *args: object, **kwargs: object) -> Array: ...
    def decode(self, *args: object, **kwargs: object) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
    ) -> Array: ...
    def test(self, z: Array, pos_edge_index: Adj, neg_edge_index: Adj) -> tuple[float, float]: ...
    def reg_loss(self, z: Array, *, batch: Array | None = None) -> Array: ...
    def discriminator_loss(self, z: Array, *, batch: Array | None = None) -> Array: ...
    def reparametrize(self, mu: Array, logstd: Array) -> Array: ...
    def kl_loss(
        self, mu: Array | None = None, logstd: Array | None = None, *, batch: Array | None = None
    ) -> Array: ...

class ARMAConv(BuiltInConvolution):
    r"""Graph convolution with an autoregressive moving average filter.

    Bianchi et al. 2021, "Graph Neural Networks with Convolutional ARMA Filters".

    The output is the mean of $H_T$ over several parallel stacks. Each stack computes

    $$
    \begin{aligned}
    H_0 &= X \\
    H_{t+1} &= \operatorname{act}\left(S H_t W_t + \operatorname{dropout}(X) V_t + b_t\right)
    \end{aligned}
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        num_stacks: The number of parallel stacks.
        num_layers: The number of steps $T$ in each stack.
        shared_weights: Whether all steps share $V$ and $b$, and all but the first share $W$.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        dropout: The probability that training drops a value of $X$ in the second term.
        bias: Whether to add $b_t$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class ASAPooling(SpecModule):
    r"""Makes a cluster of each node and its neighbours, and keeps the fittest clusters.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations".

    With $h = \operatorname{GNN}(x)$, or $h = x$ if there is no `GNN`,

    $$
    \begin{aligned}
    q_i &= W \max_{j \to i} h_j + b \\
    S_{ji} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\operatorname{att}([q_i,
      h_j])\right) \\
    c_i &= \sum_{j \to i} S_{ji} x_j \\
    x'_i &= c_i \, \sigma\left(\operatorname{LEConv}(c)_i\right) \\
    A' &= S^\top A S
    \end{aligned}
    $$

    where $\operatorname{att}$ is an affine map to one number, and the output of `LEConv` is a
    cluster's fitness. A node without a self-loop first gets one of weight 1.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` and
    `batch`. It returns `(x, edge_index, edge_weight, batch, perm)` for the new graph, where `perm`
    has the indices of the kept nodes. The new `edge_weight` is None if the call had none.

    With `capacity=(nodes, edges)`, the results are padded to those sizes, and one more result gives
    the sizes that were needed. The capacity of the edges must hold $A S$ too, and $A'$ with its
    diagonal. `jax.jit` needs a capacity, and `batch_size` with `batch`.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        GNN: The class of a convolution, from `xgnn.layers` or a host, or None.
        dropout: The probability that training drops an attention weight.
        negative_slope: The slope of the leaky ReLU below 0.
        add_self_loops: Whether the new edges keep their self-loops, which then come last.
        gnn_kwargs: Further options for `GNN`.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...

class AntiSymmetricConv(SpecModule):
    r"""Repeats a convolution in small steps that stay stable in a deep network.

    Gravina, Bacciu and Gallicchio 2023, "Anti-Symmetric DGN: a stable architecture for Deep Graph
    Networks".

    Each step computes

    $$
    x'_i = x_i + \epsilon \operatorname{act}\left((W - W^\top - \gamma I) x_i + \phi(X, A)_i +
      b\right)
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and any further arguments of `phi`,
    such as `edge_weight`. It returns `[nodes, in_channels]`.

    Args:
        in_channels: The width of the input and of the output.
        phi: The convolution $\phi$, which must keep the width. The default is a `GCNConv` without a
            bias.
        num_iters: The number of steps, which share their weights.
        epsilon: The step size $\epsilon$.
        gamma: The strength $\gamma$ of the damping.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_kwargs: The options of an activation that is given by name.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(self, x: Array, edge_index: Adj | Shard, *args: Any, **kwargs: Any) -> Array: ...
    def __call__(self, x: Array, edge_index: Adj | Shard, *args: Any, **kwargs: Any) -> Array: ...

class AttentionalAggregation(AggregationModule):
    r"""A weighted sum of each group, with weights from a network.

    Li et al. 2019, "Graph Matching Networks for Learning the Similarity of Graph Structured
    Objects".

    $$
    y = \sum_i \operatorname{softmax}_i\left(\operatorname{gate}(x_i)\right) \operatorname{nn}(x_i)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group, as wide as the output of `nn`.

    Args:
        gate_nn: The network that gives each row one score, or one score for each feature of `nn`'s
            output.
        nn: The network that maps each row. None is the identity.
    """

    def __init__(
        self,
        gate_nn: Layer | Callable[..., object],
        nn: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class AttentiveFP(AttentiveFPModule):
    r"""Predicts properties of molecules, with attention among atoms and then over the molecule.

    Xiong et al. 2020, "Pushing the Boundaries of Molecular Representation for Drug Discovery with
    the Graph Attention Mechanism".

    First each atom attends to its neighbours, `num_layers` times. Then each molecule's state, which
    starts from the sum of its atoms, attends to its atoms `num_timesteps` times. After each
    attention, a GRU updates the state $h$ that attended:

    $$
    h' = \operatorname{ReLU}( \operatorname{GRU}( \operatorname{ELU}( \operatorname{attention}(h) ),
      h ) )
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, `edge_attr` of shape
    `[edges, edge_dim]`, and `batch` of shape `[nodes]`, or None for one molecule. Under `jax.jit`,
    pass `batch_size` with `batch`. It returns `[graphs, out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width of the atoms' and the molecules' states.
        out_channels: The width of the output.
        edge_dim: The width of the bonds' features, which only the first layer reads.
        num_layers: How many times the atoms attend to their neighbours.
        num_timesteps: How many times a molecule attends to its atoms, always with the same weights.
        dropout: The probability that training drops a feature or an attention weight.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None,
        batch: Array | None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None,
        batch: Array | None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...

class BPRLoss(SpecModule):
    r"""The Bayesian personalised ranking loss, which ranks each positive above its negative.

    Rendle et al. 2009, "BPR: Bayesian Personalized Ranking from Implicit Feedback".

    $$
    L = -\frac{1}{n} \sum_{k=1}^{n} \log \sigma(s^+_k - s^-_k) + \frac{\lambda}{n} \|\theta\|^2
    $$

    Call it with the scores `positives` and `negatives`, both `[pairs]`, whose entries at the same
    place belong to the same user. If `lambda_reg` is not 0, also pass the `parameters` $\theta$.
    The keyword `mask`, of shape `[pairs]`, is false for a padded pair. It returns a scalar.

    Args:
        lambda_reg: The strength $\lambda$ of the regularisation.
    """

    def __init__(self, lambda_reg: float = 0) -> None: ...
    def forward(
        self,
        positives: Array,
        negatives: Array,
        parameters: Array | None = None,
        *,
        mask: Array | None = None,
    ) -> Array: ...
    def __call__(
        self,
        positives: Array,
        negatives: Array,
        parameters: Array | None = None,
        *,
        mask: Array | None = None,
    ) -> Array: ...

class BatchNorm(NormModule):
    r"""Normalises each channel over all nodes of the batch.

    Ioffe and Szegedy 2015, "Batch Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where $\mu$ and $\sigma^2$ are each channel's mean and variance over the nodes.

    Call it with `x` of shape `[nodes, in_channels]` or `[nodes, in_channels, length]`, and
    optionally `batch` of shape `[nodes]`. A node with -1 in `batch` is padding, and is left out of
    the statistics. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        allow_single_element: Whether a training batch of one node uses the running statistics.
            Otherwise such a batch is an error.
        device: The device on which a torch module starts. The JAX hosts ignore it.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class BesselBasis(SpecModule):
    r"""Expands a distance in spherical Bessel functions.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs".

    $$
    g_k(d) = \sqrt{\frac{2}{c}} \, \frac{\sin(k \pi d / c)}{d}
    $$

    for $k$ from 1 to `num_radial`. At $d = 0$ it gives the limit.

    Call it with distances of any shape `[...]`. It returns `[..., num_radial]`.

    Args:
        cutoff: The distance $c$ at which every function is 0.
        num_radial: The number of functions.
    """

    def __init__(self, cutoff: float = 5.0, num_radial: int = 20) -> None: ...
    def forward(self, dist: Array) -> Array: ...
    def __call__(self, dist: Array) -> Array: ...

class CGConv(BuiltInConvolution):
    r"""Gated convolution for the graphs of crystals.

    Xie and Grossman 2018, "Crystal Graph Convolutional Neural Networks".

    $$
    \begin{aligned}
    z_{ij} &= [x_i, x_j, e_{ji}] \\
    x'_i &= x_i + \operatorname{aggr}_{j \to i} \sigma(W_f z_{ij} + b_f) \odot
      \operatorname{softplus}(W_s z_{ij} + b_s)
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]` unless `dim` is 0. For a bipartite graph, `x` is a pair for the sources and the
    targets. The keyword `batch` marks padded targets with -1. It returns `[targets, channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output, or a pair of widths for the sources and
            the targets.
        dim: The width of the edge features.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        batch_norm: Whether the aggregate goes through a batch norm before it is added to $x_i$.
        bias: Whether to add $b_f$ and $b_s$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class ChebConv(BuiltInConvolution):
    r"""Spectral graph convolution with Chebyshev polynomials of the Laplacian.

    Defferrard, Bresson and Vandergheynst 2016, "Convolutional Neural Networks on Graphs with Fast
    Localized Spectral Filtering".

    $$
    X' = \sum_{k=0}^{K-1} T_k\left(\frac{2 L}{\lambda_{\text{max}}} - I\right) X W_k^\top + b
    $$

    where $T_k$ is the Chebyshev polynomial of degree $k$, and $L$ is the Laplacian.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, `batch` and `lambda_max`. It returns `[nodes, out_channels]`.

    `lambda_max` is one number, or one for each graph of `batch`. With a normalization its default
    is 2. Without one, the default is twice the largest entry of each graph's $L$, and `jax.jit`
    then needs `batch_size` with `batch`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The number of polynomials.
        normalization: Which Laplacian to use: `"sym"` for $I - D^{-1/2} A D^{-1/2}$, `"rw"` for
            $I - A D^{-1}$, or None for $D - A$. Here $A$ has no self-loops, and $D$ sums the
            weights of the edges that leave each node.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
        lambda_max: Array | float | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        batch: Array | Shard | GroupResults | None = None,
        lambda_max: Array | float | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...

class ClusterGCNConv(BuiltInConvolution):
    r"""Graph convolution that gives extra weight to a node's own features.

    Chiang et al. 2019, "Cluster-GCN: An Efficient Algorithm for Training Deep and Large Graph
    Convolutional Networks".

    $$
    \begin{aligned}
    P &= (D + I)^{-1} (A + I) \\
    X' &= \left(P + \lambda \operatorname{diag}(P)\right) X W_{\text{out}}^\top + X
      W_{\text{root}}^\top + b
    \end{aligned}
    $$

    where $A$ has a 1 for each edge, and $D$ holds the row sums of $A$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        diag_lambda: The extra weight $\lambda$ of a self-loop.
        add_self_loops: Whether $I$ replaces any self-loops that the edges hold. Otherwise
            $P = D^{-1} A$.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(self, x: Array, edge_index: Adj | Shard) -> Array: ...
    def __call__(self, x: Array, edge_index: Adj | Shard) -> Array: ...

class ComplEx(SpecModule):
    r"""Embeds a knowledge graph in complex vectors, which can model asymmetric relations.

    Trouillon et al. 2016, "Complex Embeddings for Simple Link Prediction".

    $$
    \operatorname{score}(h, r, t) = \operatorname{Re} \sum_k e_{hk} \, e_{rk} \, \overline{e_{tk}}
    $$

    The imaginary parts are in `node_emb_im` and `rel_emb_im`.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    def __init__(
        self, num_nodes: int, num_relations: int, hidden_channels: int, sparse: bool = False
    ) -> None: ...
    def forward(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def __call__(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def loss(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def random_sample(
        self, head_index: Array, rel_type: Array, tail_index: Array
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]: ...

class CorrectAndSmooth(SpecModule):
    r"""Improves a classifier's predictions by propagating the known labels over the graph.

    Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph Neural
    Networks".

    A call runs `correct` and then `smooth`, each with a `LabelPropagation`:

    $$
    \begin{aligned}
    Y_1 &= \hat{Y} + s \operatorname{propagate}_1(E) \\
    Y' &= \operatorname{propagate}_2(Y_2)
    \end{aligned}
    $$

    $E$ holds the errors of the predictions $\hat{Y}$ at the known nodes, and zeros elsewhere. $Y_2$
    is $Y_1$ with the true labels at the known nodes.

    The call and both methods return new predictions of shape `[nodes, classes]`. They take these
    arguments:

    - `y_soft`, of shape `[nodes, classes]`: the predicted probabilities.
    - `y_true`: a class or a row of floats for each node of the mask, in the mask's order.
    - `mask`: the nodes with known labels, as booleans, or as indices with -1 for padding.
    - `edge_index`: the edges.
    - `edge_weight`, which is optional and read as in `LabelPropagation`.

    Args:
        num_correction_layers: The number of steps of the propagation in `correct`.
        correction_alpha: The `alpha` of the propagation in `correct`.
        num_smoothing_layers: The number of steps of the propagation in `smooth`.
        smoothing_alpha: The `alpha` of the propagation in `smooth`.
        autoscale: Whether $s$ scales each node's propagated error to the mean L1 norm of the known
            errors. Otherwise the known errors are held fixed while they spread.
        scale: The factor $s$ if `autoscale` is off.
    """

    def __init__(
        self,
        num_correction_layers: int,
        correction_alpha: float,
        num_smoothing_layers: int,
        smoothing_alpha: float,
        autoscale: bool = True,
        scale: float = 1.0,
    ) -> None: ...
    def forward(self, y_soft: Array, *args: Any, **kwargs: Any) -> Array: ...
    def __call__(self, y_soft: Array, *args: Any, **kwargs: Any) -> Array: ...
    def correct(
        self,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
    ) -> Array: ...
    def smooth(
        self,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
    ) -> Array: ...

class CosineCutoff(SpecModule):
    r"""An envelope that falls smoothly from 1 to 0 along a cosine.

    Behler and Parrinello 2007, "Generalized Neural-Network Representation of High-Dimensional
    Potential-Energy Surfaces".

    $$
    f(d) = \frac{1}{2} \left(\cos\frac{\pi d}{c} + 1\right)
    $$

    for $d < c$, and 0 from there on. Its slope at $c$ is 0 too.

    Call it with distances of any shape, and it returns the same shape.

    Args:
        cutoff: The distance $c$ from which the envelope is 0.
    """

    def __init__(self, cutoff: float = 5.0) -> None: ...
    def forward(self, dist: Array) -> Array: ...
    def __call__(self, dist: Array) -> Array: ...

class DMoNPooling(SpecModule):
    r"""Coarsens dense graphs into soft clusters that are trained for high modularity.

    Tsitsulin et al. 2023, "Graph Clustering with Graph Neural Networks".

    With $S = \operatorname{softmax}(\operatorname{MLP}(X))$ over the $k$ clusters, for a graph of
    $n$ nodes whose degrees $d$ sum to $2m$,

    $$
    \begin{aligned}
    X' &= \operatorname{SELU}(S^\top X) \\
    A' &= S^\top A S \\
    L_{\text{spectral}} &= -\frac{1}{2m} \operatorname{tr}\left(S^\top \left(A - \frac{d
      d^\top}{2m}\right) S\right) \\
    L_{\text{ortho}} &= \left\| \frac{S^\top S}{\|S^\top S\|_F} - \frac{I}{\sqrt{k}} \right\|_F \\
    L_{\text{cluster}} &= \frac{\sqrt{k}}{n} \left\| \sum_i S_i \right\| - 1
    \end{aligned}
    $$

    $A'$ then loses its diagonal, and is normalised as in `GCNConv`. Each loss is a mean over the
    graphs that have a node. A graph with no edges has a spectral loss of 0.

    Call it with `x` of shape `[graphs, nodes, channels]`, `adj` of shape `[graphs, nodes, nodes]`,
    and optionally `mask` of shape `[graphs, nodes]`, which is false for padding. It returns
    `(s, x, adj, spectral_loss, ortho_loss, cluster_loss)`, where `s` is `[graphs, nodes, k]`, `x`
    is `[graphs, k, channels]`, and `adj` is `[graphs, k, k]`.

    Args:
        channels: The width of the input, or a list of that width and the MLP's hidden widths. The
            MLP has no activation.
        k: The number of clusters.
        dropout: The probability that training drops an output of the MLP.
    """

    def __init__(self, channels: int | Sequence[int], k: int, dropout: float = 0.0) -> None: ...
    def forward(
        self, x: Array, adj: Array, mask: Array | None = None
    ) -> tuple[Array, Array, Array, Array, Array, Array]: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None
    ) -> tuple[Array, Array, Array, Array, Array, Array]: ...

class DNAConv(BuiltInConvolution):
    r"""Attention over the outputs that each neighbour had in all earlier layers.

    Fey 2019, "Just Jump: Dynamic Neighborhood Aggregation in Graph Neural Networks".

    With $x_{jl}$ the features of node $j$ in layer $l$, and $L$ the last layer, each head computes

    $$
    \begin{aligned}
    s_{ijl} &= \langle Q x_{iL}, K x_{jl} \rangle / \sqrt{d} \\
    \alpha_{ijl} &= \frac{\exp(s_{ijl})}{1 + \sum_k \exp(s_{ijk})} \\
    x'_i &= \sum_j S_{ij} \sum_l \alpha_{ijl} V x_{jl}
    \end{aligned}
    $$

    where $d$ is `channels / heads`, and $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency
    matrix of `GCNConv`. The 1 in the denominator lets a node ignore a neighbour altogether.

    Call it with `x` of shape `[nodes, layers, channels]`, the edges, and optionally `edge_weight`
    of shape `[edges]`. It returns `[nodes, channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output.
        heads: The number of attention heads.
        groups: The number of blocks on the diagonals of $Q$, $K$ and $V$.
        dropout: The probability that training drops an attention weight.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether $Q$, $K$ and $V$ have biases.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class DeepGCNLayer(SpecModule):
    r"""Wraps a convolution with a norm, an activation, dropout and a skip connection.

    Li et al. 2019, "DeepGCNs: Can GCNs Go as Deep as CNNs?"; Li et al. 2020, "DeeperGCN: All You
    Need to Train Deeper GCNs".

    With $f(x) = \operatorname{act}(\operatorname{norm}(x))$, `block` chooses one of these:

    - `"res+"`: $x + \operatorname{conv}(\operatorname{dropout}(f(x)))$
    - `"res"`: $\operatorname{dropout}(x + f(\operatorname{conv}(x)))$
    - `"dense"`: $\operatorname{dropout}([x, f(\operatorname{conv}(x))])$
    - `"plain"`: $\operatorname{dropout}(f(\operatorname{conv}(x)))$

    Call it like `conv`, with `x` of shape `[nodes, features]` first. The keywords `batch` and
    `batch_size` go to the norm too. It returns a row for each node.

    Args:
        conv: The convolution: a spec, a module of the host, a function, or None to leave it out.
        norm: The norm, given in the same ways as `conv`.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        block: Which of the four formulas to use.
        dropout: The probability that training drops a feature.
        ckpt_grad: Whether the backward pass runs `conv` again, so that its intermediate values need
            not be stored.
    """

    def __init__(
        self,
        conv: Layer | Callable[..., object] | None = None,
        norm: Layer | Callable[..., object] | None = None,
        act: str | Layer | Callable[..., object] | None = None,
        block: str = "res+",
        dropout: float = 0.0,
        ckpt_grad: bool = False,
    ) -> None: ...
    def forward(self, *args: Any, **kwargs: Any) -> Array: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Array: ...

class DeepGraphInfomax(SpecModule):
    r"""Trains an encoder without labels, to tell a graph's nodes from those of a corrupted graph.

    Veličković et al. 2019, "Deep Graph Infomax".

    $$
    \begin{aligned}
    p(z) &= \sigma(z^\top W s) \\
    L &= -\operatorname{mean}_i \log p(z_i) - \operatorname{mean}_i \log\left(1 -
      p(\tilde{z}_i)\right)
    \end{aligned}
    $$

    where $z$ embeds the graph, $\tilde{z}$ embeds the corrupted graph, and $s$ is a summary of $z$.

    Call it with the arguments of the encoder. It returns `(pos_z, neg_z, summary)`, which are the
    arguments of `loss`.

    Args:
        hidden_channels: The width of an embedding.
        encoder: A spec or a module that gives `z` of shape `[nodes, hidden_channels]`.
        summary: Maps `z` and the arguments of the call to $s$, of shape `[hidden_channels]`.
        corruption: Maps the arguments of the call to corrupted ones, such as `x` with its rows
            shuffled. It returns one value, or a tuple in the order of its own arguments. If it has
            an argument `random`, that gets the model's `Random` part, which also draws under `jit`.
    """

    def __init__(
        self,
        hidden_channels: int,
        encoder: Layer | Callable[..., object],
        summary: Layer | Callable[..., object],
        corruption: Layer | Callable[..., object],
    ) -> None: ...
    def forward(self, *args: object, **kwargs: object) -> tuple[Array, Array, Array]: ...
    def __call__(self, *args: object, **kwargs: object) -> tuple[Array, Array, Array]: ...
    def discriminate(self, z: Array, summary: Array, sigmoid: bool = True) -> Array: ...
    def loss(
        self, pos_z: Array, neg_z: Array, summary: Array, *, batch: Array | None = None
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

class DeepSetsAggregation(AggregationModule):
    r"""A network on the sum of each group, after another network on each row.

    Zaheer et al. 2017, "Deep Sets".

    $$
    y = \rho\left(\sum_i \phi(x_i)\right)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group. In both networks, a norm that takes statistics for each graph takes them
    for each group, and a batch norm leaves out empty groups.

    Args:
        local_nn: The network $\phi$ on each row. None is the identity.
        global_nn: The network $\rho$ on each group's sum. None is the identity.
    """

    def __init__(
        self,
        local_nn: Layer | Callable[..., object] | None = None,
        global_nn: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class DegreeScalerAggregation(AggregationModule):
    r"""Multiplies aggregates by functions of the size of their group.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    $$
    y = \left[s_1(d) \operatorname{aggr}(X), \; s_2(d) \operatorname{aggr}(X), \; \dots\right]
    $$

    where $d$ is the size of the group. With $\bar{d}$ the mean of $d$ and $\delta$ the mean of
    $\log(d + 1)$ over the histogram `deg`, the scalers are:

    - `"identity"`: 1
    - `"amplification"`: $\log(d + 1) / \delta$
    - `"attenuation"`: $\delta / \log(\max(d, 1) + 1)$
    - `"linear"`: $d / \bar{d}$
    - `"inverse_linear"`: $\bar{d} / \max(d, 1)$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group, with each aggregate once for each scaler.

    Args:
        aggr: An aggregation or its name, or a list of them whose results are concatenated.
        scaler: The name of a scaler, or a list of them.
        deg: How many training nodes have in-degree 0, 1, 2 and so on.
        train_norm: Whether to train $\bar{d}$ and $\delta$.
        aggr_kwargs: The options of the aggregation, or a list with a dict for each.
    """

    def __init__(
        self,
        aggr: str | Layer | Callable[..., object] | Sequence[str | Layer | Callable[..., object]],
        scaler: str | Sequence[str],
        deg: Array | Sequence[float],
        train_norm: bool = False,
        aggr_kwargs: Any = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class DenseGATConv(SpecModule):
    r"""Graph attention on a batch of dense adjacency matrices.

    Veličković et al. 2018, "Graph Attention Networks".

    Each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a_{\text{src}}, W
      x_j \rangle + \langle a_{\text{dst}}, W x_i \rangle\right) \\
    x'_i &= \sum_j \alpha_{ij} W x_j + b
    \end{aligned}
    $$

    where $j$ runs over the nodes with $A_{ij} \neq 0$. A node with no such $j$ gets $b$.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. Unless the call has `add_loop=False`,
    each node attends to itself too. It returns `[graphs, nodes, heads * out_channels]`, or
    `[graphs, nodes, out_channels]` with `concat=False`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...

class DenseGCNConv(SpecModule):
    r"""Graph convolution with symmetric normalisation, on a batch of dense adjacency matrices.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    $$
    X' = D^{-1/2} A D^{-1/2} X W^\top + b
    $$

    where $D$ holds the row sums of $A$, each raised to at least 1. Unless the call has
    `add_loop=False`, the diagonal of $A$ is first set to 1.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    `to_dense_adj` gives each source a row, so transpose its result for a directed graph. An
    argument without its first axis is shared by all graphs.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        improved: Whether the diagonal of $A$ is set to 2 in place of 1.
        bias: Whether to add $b$.
    """

    def __init__(
        self, in_channels: int, out_channels: int, improved: bool = False, bias: bool = True
    ) -> None: ...
    def forward(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...

class DenseGINConv(SpecModule):
    r"""The graph isomorphism operator, on a batch of dense adjacency matrices.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    $$
    X' = \operatorname{nn}\left((1 + \epsilon) X + A X\right)
    $$

    Call it with `x` of shape `[graphs, nodes, features]`, `adj` of shape `[graphs, nodes, nodes]`,
    and optionally `mask` of shape `[graphs, nodes]`, which is false for padding. Row $i$ of `adj`
    holds the edges into node $i$. `add_loop=False` leaves out the term $(1 + \epsilon) X$. It
    returns the output of `nn`, with zeros for padding.

    Args:
        nn: The network. A module of the host or a function gets `[graphs, nodes, features]`. A spec
            such as `MLP` gets a row for each node, and its norms leave out the padding.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
    """

    def __init__(
        self, nn: Layer | Callable[..., object], eps: float = 0.0, train_eps: bool = False
    ) -> None: ...
    def forward(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...
    def __call__(
        self, x: Array, adj: Array, mask: Array | None = None, add_loop: bool = True
    ) -> Array: ...

class DenseGraphConv(SpecModule):
    r"""`GraphConv` on a batch of dense adjacency matrices.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    $$
    x'_i = W_{\text{root}} x_i + W_{\text{rel}} \sum_j A_{ij} x_j + b
    $$

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        aggr: `"add"` for the sum above. `"mean"` divides the sum by $\max(1, \sum_j A_{ij})$.
            `"max"` takes the maximum of $x_j$ over the nodes with $A_{ij} \neq 0$, whatever those
            values are.
        bias: Whether to add $b$.
    """

    def __init__(
        self, in_channels: int, out_channels: int, aggr: str = "add", bias: bool = True
    ) -> None: ...
    def forward(self, x: Array, adj: Array, mask: Array | None = None) -> Array: ...
    def __call__(self, x: Array, adj: Array, mask: Array | None = None) -> Array: ...

class DenseSAGEConv(SpecModule):
    r"""GraphSAGE's convolution with the mean, on a batch of dense adjacency matrices.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    X' = D^{-1} A X W_{\text{rel}}^\top + X W_{\text{root}}^\top + b
    $$

    where $D$ holds the row sums of $A$, each raised to at least 1.

    Call it with `x` of shape `[graphs, nodes, in_channels]`, `adj` of shape
    `[graphs, nodes, nodes]`, and optionally `mask` of shape `[graphs, nodes]`, which is false for
    padding. Row $i$ of `adj` holds the edges into node $i$. It returns
    `[graphs, nodes, out_channels]`, with zeros for padding.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        normalize: Whether to scale each row of the output to length 1.
        bias: Whether to add $b$.
    """

    def __init__(
        self, in_channels: int, out_channels: int, normalize: bool = False, bias: bool = True
    ) -> None: ...
    def forward(self, x: Array, adj: Array, mask: Array | None = None) -> Array: ...
    def __call__(self, x: Array, adj: Array, mask: Array | None = None) -> Array: ...

class DiffGroupNorm(NormModule):
    r"""Softly assigns the nodes to groups, and normalises each group by itself.

    Zhou et al. 2020, "Towards Deeper Graph Neural Networks with Differentiable Group
    Normalization".

    $$
    \begin{aligned}
    S &= \operatorname{softmax}(X W^\top) \\
    X' &= X + \lambda \sum_g \operatorname{BatchNorm}_g(S_{:g} \odot X)
    \end{aligned}
    $$

    where the softmax is over the groups $g$.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`. A
    node with -1 in `batch` is padding, and is left out of the statistics. It returns the shape of
    `x`.

    Args:
        in_channels: The width of the input.
        groups: The number of groups.
        lamda: The factor $\lambda$ of the normalised groups.
        eps: What the batch norms add to the variance.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether the batch norms learn a weight and a bias.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    @staticmethod
    def group_distance_ratio(x: Array, y: Array, eps: float = 1e-05) -> float: ...

class DirGNNConv(SpecModule):
    r"""Runs a convolution along the edges of a directed graph, and a second copy against them.

    Rossi et al. 2023, "Edge Directionality Improves Learning on Heterophilic Graphs".

    $$
    X' = (1 - \alpha) \operatorname{conv}_{\text{in}}(X, A) + \alpha
      \operatorname{conv}_{\text{out}}(X, A^\top) + X W^\top + b
    $$

    Call it with `x` of shape `[nodes, features]` and the directed edges. The keywords `batch` and
    `batch_size` go to the norms inside `conv`. The output has the width that `conv` gives.

    Args:
        conv: Any convolution. Each of its two copies has weights of its own, and has
            `add_self_loops` and `root_weight` turned off.
        alpha: The share $\alpha$ of the outgoing edges.
        root_weight: Whether to add $X W^\top + b$. For that, `conv` must have the attributes
            `in_channels` and `out_channels`.
    """

    def __init__(
        self, conv: Layer | Callable[..., object], alpha: float = 0.5, root_weight: bool = True
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class DistMult(SpecModule):
    r"""Embeds a knowledge graph with a diagonal matrix for each relation.

    Yang et al. 2015, "Embedding Entities and Relations for Learning and Inference in Knowledge
    Bases".

    $$
    \operatorname{score}(h, r, t) = \sum_k e_{hk} \, e_{rk} \, e_{tk}
    $$

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: By how much `loss` wants a triplet to score above its negative.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        sparse: bool = False,
    ) -> None: ...
    def forward(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def __call__(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def loss(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def random_sample(
        self, head_index: Array, rel_type: Array, tail_index: Array
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]: ...

class Dropout(DropoutModule):
    """In training, zeroes each value with probability $p$, and scales the others by $1 / (1 - p)$.

    Srivastava et al. 2014.

    Call it with an array of any shape, which it returns unchanged in evaluation. A sparse matrix
    keeps its format and its pattern.

    Args:
        p: The probability that a value is dropped.
    """

    def __init__(self, p: float = 0.5) -> None: ...
    def forward(self, x: Array) -> Array: ...
    def __call__(self, x: Array) -> Array: ...

class DynamicEdgeConv(BuiltInConvolution):
    r"""`EdgeConv` on each node's nearest neighbours in the space of the features.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    $$
    x'_i = \operatorname{aggr}_j \operatorname{nn}([x_i, x_j - x_i])
    $$

    where $j$ runs over the $k$ nodes whose features are nearest to $x_i$, including $i$ itself.

    Call it with `x` of shape `[nodes, features]` and optionally `batch` of shape `[nodes]`, or with
    a pair of each for the sources and the targets. It returns a row for each target, as wide as the
    output of `nn`. Under `jax.jit` it needs `batch_size` only if a norm in `nn` takes statistics
    for each graph.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network, which takes `[edges, 2 * features]`: a spec such as `MLP`, a module of the
            host, or a function.
        k: The number of neighbours.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        num_workers: Accepted for PyG's sake. It has no effect.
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
    ) -> None: ...
    def forward(
        self, x: Features, batch: Features | None = None, *, batch_size: int | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, batch: Features | None = None, *, batch_size: int | None = None
    ) -> Array: ...

class EGConv(BuiltInConvolution):
    r"""Efficient graph convolution, in which each node mixes a few shared aggregates.

    Tailor et al. 2022, "Do We Need Anisotropic Graph Neural Networks?".

    Each head $h$ computes

    $$
    y_{ih} = \sum_a \sum_k w_{ihak} \operatorname{aggr}^a_{j \to i} W_k x_j
    $$

    where $a$ runs over the aggregators and $k$ over the bases. The coefficients $w_i$ are an affine
    map of $x_i$. The output is the concatenation of the heads, plus a bias $b$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output, which `num_heads` must divide.
        aggregators: A list of some of `"sum"`, `"mean"`, `"max"`, `"min"`, `"var"`, `"std"` and
            `"symnorm"`. The default is `["symnorm"]`, the normalised sum of `GCNConv`, which is the
            only one that reads a sparse matrix's values. `"std"` raises the variance to at least
            1e-5.
        num_heads: The number of heads.
        num_bases: The number of matrices $W_k$.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(self, x: Array, edge_index: Adj | Shard) -> Array: ...
    def __call__(self, x: Array, edge_index: Adj | Shard) -> Array: ...

class EdgeCNN(StackModule):
    """A network of several `EdgeConv` layers, each with an `MLP` of two layers.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. A `norm`
    that is given by name is used inside each `MLP` too.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to the norms. Given a sampled
    batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one
    more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class EdgeConv(BuiltInConvolution):
    r"""Runs a network on each edge, on a node's features and the difference to its neighbour's.

    Wang et al. 2019, "Dynamic Graph CNN for Learning on Point Clouds".

    $$
    x'_i = \operatorname{aggr}_{j \to i} \operatorname{nn}([x_i, x_j - x_i])
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets. The keyword `batch` gives each target's graph, or -1 for
    padding. The norms inside the networks get `batch` and `batch_size`. It returns a row for each
    target, as wide as the output of `nn`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network, which takes `[edges, 2 * features]`: a spec such as `MLP`, a module of the
            host, or a function.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class EdgePooling(SpecModule):
    r"""Coarsens a graph by merging the two ends of its best edges.

    Diehl 2019, "Edge Contraction Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    s_{ji} &= f\left(\langle w, [x_j, x_i] \rangle + b\right) + c \\
    x' &= s_{ji} (x_j + x_i)
    \end{aligned}
    $$

    The edges are contracted greedily, best score first, so that each node is in at most one of
    them. Ties go to the earlier edge. A self-loop may be chosen too, which only scales its node. A
    node in no chosen edge stays as it is.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `batch` or None. It returns
    `(x, edge_index, batch, unpool_info)` for the new graph. The new nodes are in the order of their
    scores, so the new `batch` is not sorted. With `capacity=(nodes, edges)`, the results are padded
    to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        edge_score_method: The function $f$: `"softmax"` over each target's edges, which is the
            default, `"tanh"` or `"sigmoid"`. It may also be a function of the raw scores `[edges]`,
            the `edge_index` and the number of nodes.
        dropout: The probability that training drops a raw score.
        add_to_edge_score: The constant $c$. It keeps the scores away from 0, since `unpool` divides
            by them.
    """

    def __init__(
        self,
        in_channels: int,
        edge_score_method: Callable[..., Array] | str | None = None,
        dropout: float = 0.0,
        add_to_edge_score: float = 0.5,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None,
        *,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None,
        *,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
    def unpool(self, x: Array, unpool_info: UnpoolInfo) -> tuple[Array, Adj, Array | None]: ...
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
    """A table with a learnt row for each id, like `torch.nn.Embedding`.

    Call it with integer ids of any shape `[...]`. It returns `[..., embedding_dim]`. An id of -1 is
    padding, and gives zeros.

    Args:
        num_embeddings: The number of rows.
        embedding_dim: The width of a row.
        padding_idx: The id of a row that starts as zeros and gets no gradient.
        sparse: Whether the table's gradient in torch is a sparse tensor of the rows that were read,
            as `torch.optim.SparseAdam` needs. JAX has only dense gradients.
        weight_initializer: How the rows start: `"glorot"`, or None for a standard normal
            distribution.
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        weight_initializer: str | None = None,
    ) -> None: ...
    def forward(self, input: Array) -> Array: ...
    def __call__(self, input: Array) -> Array: ...

class FAConv(BuiltInConvolution):
    r"""Frequency adaptive convolution, whose attention weights may be negative.

    Bo et al. 2021, "Beyond Low-frequency Information in Graph Convolutional Networks".

    $$
    \begin{aligned}
    \alpha_{ij} &= \tanh\left(\langle a_l, x_j \rangle + \langle a_r, x_i \rangle\right) \\
    x'_i &= \epsilon x^{(0)}_i + \sum_j \alpha_{ij} S_{ij} x_j
    \end{aligned}
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` and the network's first features `x_0`, both `[nodes, channels]`, then the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, channels]`. With
    `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the weights
    are `[edges]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output, or -1 to take it from the first input.
        eps: The factor $\epsilon$ of the first features.
        dropout: The probability that training drops an attention weight.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        x_0: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        x_0: Array,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...

class FastRGCNConv(BuiltInConvolution):
    """Another name for `RGCNConv`, with the same formula and the same call.

    In PyG the two layers trade time against memory. Here both run the same kernel.

    It also takes the shared keywords `decomposed_layers`, `flow` and `node_dim`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        num_bases: If given, each edge type's matrix is a learnt combination of this many shared
            matrices.
        num_blocks: If given, each edge type's matrix is block-diagonal with this many blocks.
        aggr: How to aggregate the messages of one edge type: `"mean"`, `"sum"`, `"max"` or `"min"`.
        root_weight: Whether to add a linear map of each node's own features.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add a bias.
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
    ) -> None: ...
    def forward(
        self, x: Features, edge_index: Adj | Shard, edge_type: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, edge_index: Adj | Shard, edge_type: Array | None = None
    ) -> Array: ...

class FeaStConv(BuiltInConvolution):
    r"""Feature-steered convolution, in which each edge chooses a mix of several matrices.

    Verma, Boyer and Verbeek 2018, "FeaStNet: Feature-Steered Graph Convolutions for 3D Shape
    Analysis".

    $$
    \begin{aligned}
    q_{ij} &= \operatorname{softmax}\left(U (x_j - x_i) + c\right) \\
    x'_i &= \operatorname{mean}_{j \to i} \sum_h q_{ijh} W_h x_j + b
    \end{aligned}
    $$

    where the softmax is over the heads $h$.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        heads: The number of matrices $W_h$.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(self, x: Features, edge_index: Adj | Shard) -> Array: ...
    def __call__(self, x: Features, edge_index: Adj | Shard) -> Array: ...

class FiLMConv(BuiltInConvolution):
    r"""Convolution in which each target scales and shifts the messages that it receives.

    Brockschmidt 2020, "GNN-FiLM: Graph Neural Networks with Feature-wise Linear Modulation".

    $$
    \begin{aligned}
    [\beta_{ri}, \gamma_{ri}] &= g_r(x_i) \\
    x'_i &= \sum_r \operatorname{aggr}_{j \in N_r(i)} \operatorname{act}(\gamma_{ri} \odot W_r x_j +
      \beta_{ri})
    \end{aligned}
    $$

    where $N_r(i)$ holds the sources of the edges of type $r$ into $i$. The sum has one more
    relation, in which each node is its own only source.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, for several relations,
    `edge_type` of shape `[edges]`. For a bipartite graph, `x` is a pair for the sources and the
    targets. The keyword `batch` gives each target's graph, or -1 for padding. The norms inside the
    networks get `batch` and `batch_size`. It returns `[targets, out_channels]`.

    A hook or a subclass's step gets all the relations at once, between nodes that are numbered as
    in `ops.split_by_relation`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        nn: The network of which each $g_r$ is a copy. It must give `2 * out_channels` features. The
            default is a linear map.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        aggr: How to aggregate the messages of one relation: a name or an aggregation.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GAE(Container):
    r"""A graph autoencoder: node embeddings that are trained to predict the edges.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    \begin{aligned}
    Z &= \operatorname{encoder}(\dots) \\
    p_{ij} &= \sigma(\langle z_i, z_j \rangle)
    \end{aligned}
    $$

    Call it, or `encode`, with the arguments of the encoder. It returns `z` of shape
    `[nodes, channels]`. Train it on `recon_loss`.

    Args:
        encoder: A spec or a module that gives `z`. A module keeps its weights.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`, as in the formula.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(self, *args: object, **kwargs: object) -> Any: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...
    def encode(self, *args: object, **kwargs: object) -> Array: ...
    def decode(self, *args: object, **kwargs: object) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
    ) -> Array: ...
    def test(self, z: Array, pos_edge_index: Adj, neg_edge_index: Adj) -> tuple[float, float]: ...

class GAT(StackModule):
    """A network of several `GATConv` or `GATv2Conv` layers.

    Veličković et al. 2018, "Graph Attention Networks".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. The
    heads of a hidden layer divide `hidden_channels` among them. The heads that give `out_channels`
    are averaged.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if it has an `edge_dim`, the
    keyword `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`. The
    keywords `batch` and `batch_size` go to the norms. Given a sampled batch's
    `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one more hop,
    and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature or an attention weight.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        v2: Whether to use `GATv2Conv`.
        heads: The number of attention heads.
        concat: Whether the hidden layers concatenate their heads. Otherwise they average them.
        negative_slope: The slope of the leaky ReLU below 0.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The edge features of the added self-loops, as in `GATConv`.
        bias: Whether the convolutions have biases.
        share_weights: Whether a `GATv2Conv` uses one matrix for both ends of an edge. It needs
            `v2=True`.
        residual: Whether each convolution adds a linear map of its input.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class GATConv(BuiltInConvolution):
    r"""Graph attention, with an additive score for each edge.

    Veličković et al. 2018, "Graph Attention Networks".

    Each head computes

    $$
    \begin{aligned}
    s_{ij} &= \langle a_{\text{src}}, W x_j \rangle + \langle a_{\text{dst}}, W x_i \rangle +
      \langle a_{\text{edge}}, W_e e_{ji} \rangle \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j\left(\operatorname{LeakyReLU}(s_{ij})\right) W
      x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets, and `size` may give their numbers. It returns
    `[targets, heads * out_channels]`, or `[targets, out_channels]` with `concat=False`.

    With `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the
    weights are `[edges, heads]`. That is slower, since it stores values for each edge.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The edge features of the added self-loops: a number, `edge_dim` numbers, or the
            `"mean"`, `"add"`, `"min"`, `"max"` or `"mul"` of the features of the node's other
            edges.
        bias: Whether to add $b$.
        residual: Whether to add a linear map of $x_i$ to the output.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...

class GATv2Conv(BuiltInConvolution):
    r"""Graph attention in which the ranking of the neighbours depends on the node that attends.

    Brody, Alon and Yahav 2022, "How Attentive are Graph Attention Networks?".

    Each head computes

    $$
    \begin{aligned}
    s_{ij} &= \langle a, \operatorname{LeakyReLU}(W_l x_j + W_r x_i + W_e e_{ji}) \rangle \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j(s_{ij}) W_l x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets. It returns `[targets, heads * out_channels]`, or
    `[targets, out_channels]` with `concat=False`.

    With `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the
    weights are `[edges, heads]`. That is slower, since it stores values for each edge.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        edge_dim: The width of the edge features, if there are any.
        fill_value: The edge features of the added self-loops: a number, `edge_dim` numbers, or the
            `"mean"`, `"add"`, `"min"`, `"max"` or `"mul"` of the features of the node's other
            edges.
        bias: Whether to add $b$, and to give $W_l$ and $W_r$ biases.
        share_weights: Whether $W_r$ is the same matrix as $W_l$.
        residual: Whether to add a linear map of $x_i$ to the output.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...

class GCN(StackModule):
    r"""A network of several `GCNConv` layers.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    Each layer but the last computes

    $$
    X^{(l+1)} = \operatorname{dropout}( \operatorname{act}( \operatorname{norm}(
      \operatorname{conv}_l(X^{(l)}, A) ) ) )
    $$

    The last layer is only its convolution, unless `jk` is given. Each convolution gets the
    keyword-only options.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to
    the norms. Given a sampled batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`,
    each layer leaves out one more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        improved: Whether the added self-loops have weight 2. As in `GCNConv`, it needs weights on
            the edges.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add self-loops. By default it follows `normalize`.
        normalize: Whether to normalise the adjacency matrix.
        bias: Whether the convolutions have biases.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class GCN2Conv(BuiltInConvolution):
    r"""Graph convolution for deep networks, with a connection back to the first features.

    Chen et al. 2020, "Simple and Deep Graph Convolutional Networks".

    $$
    X' = \left((1 - \alpha) S X + \alpha X_0\right) \left((1 - \beta) I + \beta W\right)
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` and the network's first features `x_0`, both `[nodes, channels]`, then the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        channels: The width of the input and of the output.
        alpha: The share $\alpha$ of the first features.
        theta: The $\theta$ in $\beta = \log(\theta / l + 1)$. Without `theta` and `layer`, $\beta$
            is 1.
        layer: The layer's place $l$ in the network, counted from 1.
        shared_weights: Whether one $W$ serves both $S X$ and $X_0$. Otherwise each has its own.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself, with no self-loops added.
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
    ) -> None: ...
    def forward(
        self, x: Array, x_0: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, x_0: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class GCNConv(BuiltInConvolution):
    r"""Graph convolution with symmetric normalisation.

    Kipf and Welling 2017, "Semi-Supervised Classification with Graph Convolutional Networks".

    $$
    X' = D^{-1/2} (A + I) D^{-1/2} X W^\top + b
    $$

    where the diagonal matrix $D$ holds the row sums of $A + I$.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        improved: Whether the added self-loops have weight 2, which gives $A + 2 I$. As in PyG,
            it has no effect on an `edge_index` or a `Graph` without `edge_weight`; pass ones there.
        cached: Whether eager torch keeps the sorted edges and their normalisation between calls
            with the same tensors.
        add_self_loops: Whether to add $I$. By default it follows `normalize`.
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class GENConv(BuiltInConvolution):
    r"""The convolution of DeeperGCN, whose aggregation ranges from the mean to the maximum.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    x'_i = \operatorname{MLP}\left(x_i + \operatorname{aggr}_{j \to i} \left(\operatorname{ReLU}(x_j
      + e_{ji}) + \epsilon\right)\right)
    $$

    An input that is not `out_channels` wide first goes through a linear map.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` marks padded targets with -1. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"softmax"` or `"powermean"`, a list of
            names, or an aggregation. `"softmax_sg"` is `"softmax"` with `semi_grad=True`.
        t: The inverse temperature of `SoftmaxAggregation`.
        learn_t: Whether to train `t`.
        p: The power of `PowerMeanAggregation`.
        learn_p: Whether to train `p`.
        msg_norm: Whether a `MessageNorm` scales the aggregate to the length of $x_i$.
        learn_msg_scale: Whether to train the scale of that `MessageNorm`.
        norm: The norm inside the MLP: `"batch"`, `"layer"`, `"instance"` or None.
        num_layers: The number of linear maps in the MLP.
        expansion: The hidden width of the MLP, as a multiple of `out_channels`.
        eps: The $\epsilon$ that is added to each message.
        bias: Whether the linear maps have biases.
        edge_dim: The width of the edge features, if it is not `out_channels`.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GIN(StackModule):
    r"""A network of several `GINConv` layers, each with an `MLP` of two layers.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. The norm
    and the activation are used inside each `MLP` too.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to the norms. Given a sampled
    batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one
    more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        eps: The $\epsilon$ of each `GINConv`, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class GINConv(BuiltInConvolution):
    r"""The graph isomorphism operator: a network on the sum of a node and its neighbours.

    Xu et al. 2019, "How Powerful are Graph Neural Networks?".

    $$
    x'_i = \operatorname{nn}\left((1 + \epsilon) x_i + \sum_{j \to i} x_j\right)
    $$

    Call it with `x` of shape `[nodes, features]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns a row for
    each target, as wide as the output of `nn`.

    The keyword `batch` gives each target's graph, or -1 for padding. If `nn` is a spec, its norms
    get `batch` and `batch_size`. Sparse features stay sparse if `nn` is an `MLP` or a `Linear`, and
    the aggregation is a sum or a mean.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network: a spec such as `MLP`, a module of the host, or a function.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GINEConv(BuiltInConvolution):
    r"""`GINConv` with edge features.

    Hu et al. 2020, "Strategies for Pre-training Graph Neural Networks".

    $$
    x'_i = \operatorname{nn}\left((1 + \epsilon) x_i + \sum_{j \to i} \operatorname{ReLU}(x_j +
      e_{ji})\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and `edge_attr` of shape
    `[edges, features]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` gives each target's graph, or -1 for padding.
    The norms inside the networks get `batch` and `batch_size`. It returns a row for each target, as
    wide as the output of `nn`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        nn: The network: a spec such as `MLP`, a module of the host, or a function.
        eps: The value of $\epsilon$, or its first value if it is trained.
        train_eps: Whether to train $\epsilon$.
        edge_dim: The width of the edge features. If it is given, a linear map brings them to the
            width of `x`.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GMMConv(BuiltInConvolution):
    r"""Convolution with a mixture of Gaussians over each edge's pseudo-coordinates.

    Monti et al. 2017, "Geometric Deep Learning on Graphs and Manifolds using Mixture Model CNNs".

    $$
    \begin{aligned}
    w_k(e) &= \exp\left(-\sum_d \frac{(e_d - \mu_{kd})^2}{2 \sigma_{kd}^2}\right) \\
    x'_i &= W x_i + \operatorname{aggr}_{j \to i} \sum_k w_k(e_{ji}) G_k x_j + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]`. For a bipartite graph, `x` is a pair for the sources and the targets, and `size`
    may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        dim: The number of pseudo-coordinates of an edge.
        kernel_size: The number of Gaussians.
        separate_gaussians: Whether each pair of an input and an output channel has its own
            Gaussians.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class GPSConv(SpecModule):
    r"""A graph transformer block: a local convolution beside attention over the whole graph.

    Rampášek et al. 2022, "Recipe for a General, Powerful, Scalable Graph Transformer".

    $$
    \begin{aligned}
    H &= \operatorname{norm}_1(X + \operatorname{conv}(X, A)) + \operatorname{norm}_2(X +
      \operatorname{attention}(X)) \\
    X' &= \operatorname{norm}_3(H + \operatorname{MLP}(H))
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, channels]`, the edges, and optionally `batch`, which gives
    each node's graph in any order, or -1 for padding. Further keywords, such as `edge_attr`, go to
    `conv`. It returns `[nodes, channels]`.

    Under `jax.jit`, pass `batch_size` with `batch`. Also pass `max_num_nodes`, a bound on the size
    of a graph, or every pair of nodes in the batch is scored. A larger graph is an error, or gives
    NaN where compiled code cannot raise.

    Args:
        channels: The width of the input and of the output.
        conv: A convolution that keeps the width, or None for attention alone.
        heads: The number of attention heads.
        dropout: The probability that training drops a value after `conv`, after the attention, or
            in the MLP.
        act: The activation of the MLP: a name, a function or a module.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        attn_type: `"multihead"`, or `"performer"`, whose time grows only linearly with the size of
            a graph.
        attn_kwargs: The options of the attention. `"performer"` takes those of
            `PerformerAttention`. `"multihead"` takes `dropout`, `bias`, `add_bias_kv` and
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
        **kwargs: object,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
        **kwargs: object,
    ) -> Array: ...

class GRUAggregation(AggregationModule):
    r"""Reads each group's rows in order with a GRU, and returns the last output.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    \begin{aligned}
    h_t &= \operatorname{GRU}(x_t, h_{t-1}) \\
    y &= h_n
    \end{aligned}
    $$

    where $n$ is the size of the group, and the first state is zeros. An empty group gives 0.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`, or twice that width with
    `bidirectional=True`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the GRU's state.
        max_num_elements: A bound on the size of a group, which a trace needs, here or in the call.
            A larger group is an error, or gives NaN where compiled code cannot raise.
        num_layers: The number of stacked layers, each of which reads the outputs of the one before.
        bias: Whether the gates have biases.
        dropout: The probability that training drops a value between two layers.
        bidirectional: Whether each layer also reads the rows backwards.
        fill_with_zeros: Whether to go on after a group's last row and read rows of zeros, as PyG
            does. Every group then takes `max_num_elements` steps, or by default as many as the
            largest group has rows. Set it for a model that PyG trained.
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
        fill_with_zeros: bool = False,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...

class GatedGraphConv(BuiltInConvolution):
    r"""Updates each node several times with a GRU that reads its neighbours' messages.

    Li et al. 2016, "Gated Graph Sequence Neural Networks".

    $$
    h^{(l+1)}_i = \operatorname{GRU}\left(\operatorname{aggr}_{j \to i} e_{ji} W_l^\top h^{(l)}_j,
      \; h^{(l)}_i\right)
    $$

    where $h^{(0)}_i$ is $x_i$, padded with zeros to `out_channels`. The output is the last $h_i$.

    Call it with `x` of shape `[nodes, features]`, which may be at most `out_channels` wide, the
    edges, and optionally `edge_weight` of shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        out_channels: The width of the output.
        num_layers: The number of steps. Each has its own $W_l$, and all share the GRU.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        bias: Whether the GRU has biases.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class GaussianSmearing(SpecModule):
    r"""Expands a distance in evenly spaced Gaussians.

    Schütt et al. 2017, "SchNet".

    $$
    g_k(d) = \exp\left(-\frac{(d - c_k)^2}{2 s^2}\right)
    $$

    where the centres $c_k$ run from `start` to `stop`, and $s$ is the step between two of them.

    Call it with distances of any shape `[...]`. It returns `[..., num_gaussians]`.

    Args:
        start: The first centre.
        stop: The last centre.
        num_gaussians: The number of centres.
    """

    def __init__(self, start: float = 0.0, stop: float = 5.0, num_gaussians: int = 50) -> None: ...
    def forward(self, dist: Array) -> Array: ...
    def __call__(self, dist: Array) -> Array: ...

class GeneralConv(BuiltInConvolution):
    r"""A convolution whose options cover a space of designs, with or without attention.

    You, Ying and Leskovec 2020, "Design Space for Graph Neural Networks".

    Each head computes the messages $m_{ij}$ and their weights $\alpha_{ij}$:

    $$
    \begin{aligned}
    m_{ij} &= W x_j + W_t x_i + W_e e_{ji} \\
    x'_i &= W_{\text{self}} x_i + \operatorname{mean}_{\text{heads}} \operatorname{aggr}_{j \to i}
      \alpha_{ij} m_{ij}
    \end{aligned}
    $$

    Without attention $\alpha_{ij} = 1$. With attention,
    $\alpha_{ij} = \operatorname{softmax}_j \operatorname{LeakyReLU}(s_{ij})$ for the score $s_{ij}$
    that `attention_type` names.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, in_edge_channels]`. For a bipartite graph, `x` is a pair for the sources and the
    targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output, and of each head.
        in_edge_channels: The width of the edge features, if there are any.
        aggr: How to aggregate the messages: a name or an aggregation.
        skip_linear: Whether to learn $W_{\text{self}}$ even if the input is as wide as the output.
            Otherwise it is the identity in that case.
        directed_msg: Whether to leave out the term $W_t x_i$.
        heads: The number of heads.
        attention: Whether to weigh the messages by attention.
        attention_type: `"additive"` for $s_{ij} = \langle a, m_{ij} \rangle$. `"dot_product"` for
            $s_{ij} = \langle m_{ij}, m_{ji} \rangle / \sqrt{d}$, where $d$ is `out_channels`, and
            $m_{ji}$ is the same edge's message with its two ends swapped.
        l2_normalize: Whether to scale each row of the output to length 1.
        bias: Whether the linear maps have biases.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def message_basic(self, x_i: Array, x_j: Array, edge_attr: Array | None) -> Array: ...

class GraphConv(BuiltInConvolution):
    r"""Convolution with one linear map for a node and another for its weighted neighbours.

    Morris et al. 2019, "Weisfeiler and Leman Go Neural: Higher-order Graph Neural Networks".

    $$
    x'_i = W_{\text{root}} x_i + W_{\text{rel}} \operatorname{aggr}_{j \to i} e_{ji} x_j + b
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources
    and the targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class GraphMultisetTransformer(AggregationModule):
    r"""Pools each group by attention, first to $k$ learnt seeds and then to one.

    Baek, Kang and Hwang 2021, "Accurate Learning of Graph Representations with Graph Multiset
    Pooling".

    $$
    y = \operatorname{PMA}_1\left(\operatorname{SAB}\left(\operatorname{PMA}_k(X)\right)\right)
    $$

    In $\operatorname{PMA}_k$, $k$ learnt seeds attend to the rows of their input. In
    $\operatorname{SAB}$, the rows attend to each other.

    Call it with `x` of shape `[rows, channels]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, channels]`. Every row takes part, so the call's
    `max_num_elements` has no effect.

    Args:
        channels: The width of the rows and of the result.
        k: The number of seeds.
        num_encoder_blocks: The number of blocks of attention among the seeds.
        heads: The number of attention heads, which must divide `channels`.
        layer_norm: Whether each block has layer norms.
        dropout: The probability that training drops an attention weight.
    """

    def __init__(
        self,
        channels: int,
        k: int,
        num_encoder_blocks: int = 1,
        heads: int = 1,
        layer_norm: bool = False,
        dropout: float = 0.0,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...

class GraphNetwork(SpecModule):
    r"""Updates the edges, then the nodes, then the globals of a batch of graphs, as jraph does.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    $$
    \begin{aligned}
    e'_{ji} &= f_e(e_{ji}, x_j, x_i, u) \\
    x'_i &= f_x\left(x_i, \operatorname{aggr}_{i \to k} e'_{ik}, \operatorname{aggr}_{j \to i}
      e'_{ji}, u\right) \\
    u' &= f_u\left(\operatorname{aggr}_i x'_i, \operatorname{aggr}_{j \to i} e'_{ji}, u\right)
    \end{aligned}
    $$

    where $u$ holds a graph's global features, and the last line aggregates over the whole graph.
    Each function is a spec, a native module, a plain function, or None to change nothing.

    Call it with a `GraphsTuple`, xgnn's or jraph's, and it returns a new one. Nodes and edges past
    the sums of `n_node` and `n_edge` are padding, and so is an edge with an end of -1.

    Call it with `padded=True` if `jraph.pad_with_graphs` made the tuple, so that no batch norm
    counts the added graphs, and with `padded=False` if all graphs are real. A tuple of several
    graphs needs one or the other if a batch norm is training, and the call raises without it.

    It also takes a `Data`, such as a loader's padded batch, and then returns a `Data`. The fields
    `x`, `edge_attr` and `u` are the nodes, the edges and the globals.

    Args:
        update_edge_fn: The function $f_e$.
        update_node_fn: The function $f_x$.
        update_global_fn: The function $f_u$.
        aggregate_edges_for_nodes_fn: How to aggregate a node's edges: a `reduce` of
            `ops.aggregate`.
        aggregate_nodes_for_globals_fn: How to aggregate a graph's nodes.
        aggregate_edges_for_globals_fn: How to aggregate a graph's edges.
        attention_logit_fn: Scores each edge for a softmax over its receiver's edges. It has the
            arguments of $f_e$, but gets the new edges.
        attention_reduce_fn: Maps the new edges and their attention weights to the final edges.
        concatenated_args: Whether each function but `attention_reduce_fn` gets its inputs
            concatenated into one array, as an `MLP` needs.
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
    ) -> None: ...
    def forward(self, graph: GraphsTuple | Data, padded: bool | None = None) -> Any: ...
    def __call__(self, graph: GraphsTuple | Data, padded: bool | None = None) -> Any: ...

class GraphNorm(NormModule):
    r"""Normalises each channel over each graph, and learns how much of the mean to subtract.

    Cai et al. 2021, "GraphNorm: A Principled Approach to Accelerating Graph Neural Network
    Training".

    $$
    \begin{aligned}
    c_i &= x_i - \alpha \odot \operatorname{mean}_j x_j \\
    x'_i &= \gamma \odot \frac{c_i}{\sqrt{\operatorname{mean}_j c_j^2 + \epsilon}} + \beta
    \end{aligned}
    $$

    where $j$ runs over the nodes of $i$'s graph, and $\alpha$, $\gamma$ and $\beta$ are learnt.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    def __init__(self, in_channels: int, eps: float = 1e-05, device: object = None) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GraphSAGE(StackModule):
    """A network of several `SAGEConv` layers.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, out_channels]`. The keywords `batch` and `batch_size` go to the norms. Given a sampled
    batch's `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one
    more hop, and the output has only the first nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        normalize: Whether each convolution scales the rows of its output to length 1.
        root_weight: Whether each convolution adds a linear map of the node's own features.
        project: Whether the neighbours' features first go through an affine map and a ReLU.
        bias: Whether the convolutions have biases.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class GraphSizeNorm(NormModule):
    r"""Divides each node's features by the square root of the size of its graph.

    Dwivedi et al. 2020, "Benchmarking Graph Neural Networks".

    $$
    x'_i = x_i / \sqrt{n}
    $$

    where $n$ is the number of nodes in $i$'s graph.

    Call it with `x` of shape `[nodes, features]`, and optionally `batch` of shape `[nodes]`, which
    gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with `batch`. It
    returns the shape of `x`.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class GraphUNet(SpecModule):
    """A U-Net on graphs, which pools a graph several times and then restores it.

    Gao and Ji 2019, "Graph U-Nets".

    On the way down, each level is a `TopKPooling` and a `GCNConv`. Each pool keeps the edges of
    $(A + I)^2$ between its nodes, so that they stay connected. On the way up, each level puts the
    nodes back in their places, joins them with the features from the way down, and runs a
    `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `batch` and
    `edge_weight`. It returns `[nodes, out_channels]`. Under `jax.jit` it needs the option
    `capacity`, and `batch_size` with `batch`. With `return_needed=True`, a second result of shape
    `[depth]` has the capacity that each level needed.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width at every level.
        out_channels: The width of the output.
        depth: The number of pools.
        pool_ratios: The `ratio` of the pools: one number, or a list whose last entry repeats.
        sum_res: Whether to add the skip connections. Otherwise they are concatenated.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        capacity: The most edges after each pool, counting one self-loop for each node: one number,
            or a list whose last entry repeats. If it is given, no shape depends on values, in any
            framework.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        edge_weight: Array | None = None,
        *,
        batch_size: int | None = None,
        return_needed: bool = False,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        batch: Array | None = None,
        edge_weight: Array | None = None,
        *,
        batch_size: int | None = None,
        return_needed: bool = False,
    ) -> Any: ...

class GravNetConv(BuiltInConvolution):
    r"""Convolution over each node's nearest neighbours in a learnt space.

    Qasim et al. 2019, "Learning Representations of Irregular Particle-Detector Geometry with
    Distance-Weighted Graph Networks".

    $$
    \begin{aligned}
    m_{ij} &= \exp\left(-10 \|s_i - s_j\|^2\right) h_j \\
    x'_i &= W_1 x_i + W_2 \left[\operatorname{mean}_j m_{ij}, \max_j m_{ij}\right] + b
    \end{aligned}
    $$

    where the position $s_i$ and the features $h_i$ are affine maps of $x_i$, and $j$ runs over the
    $k$ nodes nearest to $s_i$, including $i$ itself.

    Call it with `x` of shape `[nodes, in_channels]` and optionally `batch` of shape `[nodes]`, or
    with a pair of each for the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        space_dimensions: The width of $s_i$.
        propagate_dimensions: The width of $h_i$.
        k: The number of neighbours. A smaller graph gives fewer.
        num_workers: Accepted for PyG's sake. It has no effect.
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
    ) -> None: ...
    def forward(
        self, x: Features, batch: Features | None = None, *, batch_size: int | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, batch: Features | None = None, *, batch_size: int | None = None
    ) -> Array: ...

class HANConv(BuiltInConvolution):
    r"""Attention for a heterogeneous graph: first over each edge type's edges, then over the types.

    Wang et al. 2019, "Heterogeneous Graph Attention Network".

    With $h_i$ a linear map of $x_i$ for each node type, and $r$ an edge type that reaches $i$,

    $$
    \begin{aligned}
    \alpha_{rij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a^{\text{src}}_r,
      h_j \rangle + \langle a^{\text{dst}}_r, h_i \rangle\right) \\
    z_{ri} &= \operatorname{ReLU}\left(\sum_{j \in N_r(i)} \alpha_{rij} h_j\right) \\
    \beta_r &= \operatorname{softmax}_r \operatorname{mean}_i \langle q, \tanh(K z_{ri} + b) \rangle
      \\
    x'_i &= \sum_r \beta_r z_{ri}
    \end{aligned}
    $$

    Each head has its own $\alpha$, and $z$ is the concatenation of the heads.

    Call it with `x_dict`, which maps each node type to `[nodes, in_channels]`, and
    `edge_index_dict`, which maps each `(source type, relation, target type)` to its edges. It
    returns a dict of `[nodes, out_channels]` by node type, with None for a type that no edge type
    reaches. With `return_semantic_attention_weights=True`, a second dict has each node type's
    $\beta$, of shape `[edge types]`, in the order of `metadata`.

    The mean in $\beta$ is over all rows of a node type. For padded nodes or several graphs, pass
    `batch`: a dict by node type of each node's graph, or -1 for padding. Each graph then has its
    own mean, and $\beta$ is `[graphs, edge types]`. Under `jax.jit`, pass `batch_size` with
    `batch`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a dict of widths by node type. A width of -1 is
            taken from the first input.
        out_channels: The width of the output, which `heads` must divide.
        metadata: The node types and the edge types, as a pair of lists.
        heads: The number of attention heads.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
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
    ) -> None: ...
    def forward(
        self,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[tuple[str, str, str], Adj],
        return_semantic_attention_weights: bool = False,
        *,
        batch: Mapping[str, Array] | None = None,
        batch_size: int | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x_dict: Mapping[str, Array],
        edge_index_dict: Mapping[tuple[str, str, str], Adj],
        return_semantic_attention_weights: bool = False,
        *,
        batch: Mapping[str, Array] | None = None,
        batch_size: int | None = None,
    ) -> Any: ...

class HEATConv(BuiltInConvolution):
    r"""Attention for a graph with typed nodes, typed edges and edge features.

    Mo, Xing and Lv 2021, "Heterogeneous Edge-Enhanced Graph Attention Network For Multi-Agent
    Trajectory Prediction".

    Each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}\left(\langle a, [h_i, h_j,
      t_{ji}, f_{ji}] \rangle\right) \\
    x'_i &= h_i + \sum_{j \to i} \alpha_{ij} \left(W [h_j, f_{ji}] + b\right)
    \end{aligned}
    $$

    where $h_i$ is a linear map of $x_i$ for each node type. $t_{ji}$ is an embedding of the edge's
    type, and $f_{ji}$ is a linear map of its features, each after a leaky ReLU.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, `node_type` of shape `[nodes]`,
    `edge_type` of shape `[edges]`, and `edge_attr` of shape `[edges, edge_dim]`. An edge of type -1
    gets no attention. It returns `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with
    `concat=False`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        num_node_types: The number of node types.
        num_edge_types: The number of edge types.
        edge_type_emb_dim: The width of $t_{ji}$.
        edge_dim: The width of the edge features.
        edge_attr_emb_dim: The width of $f_{ji}$.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        root_weight: Whether to add $h_i$.
        bias: Whether to add $b$, and whether the maps to $h_i$ have biases.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj | Shard,
        node_type: Array,
        edge_type: Array,
        edge_attr: Array | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        node_type: Array,
        edge_type: Array,
        edge_attr: Array | None = None,
    ) -> Array: ...

class HGTConv(BuiltInConvolution):
    r"""The heterogeneous graph transformer, with weights for each node type and each edge type.

    Hu et al. 2020, "Heterogeneous Graph Transformer".

    For an edge of type $r$, each head of width $d$ computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \left(p_r \langle Q x_i, W^K_r K x_j \rangle /
      \sqrt{d}\right) \\
    x'_i &= g \, O \operatorname{GELU}\left(\sum_{j \to i} \alpha_{ij} W^V_r V x_j\right) + (1 - g)
      x_i
    \end{aligned}
    $$

    One softmax covers all edges into $i$, whatever their types. Each node type has its own affine
    maps $Q$, $K$, $V$ and $O$, and its own learnt gate $g$ between 0 and 1. If $x_i$ is not as wide
    as the output, $g$ is 1.

    Call it with `x_dict`, which maps each node type to `[nodes, in_channels]`, and
    `edge_index_dict`, which maps each `(source type, relation, target type)` to its edges. It
    returns a dict of `[nodes, out_channels]` for the node types that are targets.

    Args:
        in_channels: The width of the input, or a dict of widths by node type. A width of -1 is
            taken from the first input.
        out_channels: The width of the output, which `heads` must divide.
        metadata: The node types and the edge types, as a pair of lists.
        heads: The number of attention heads.
    """

    def __init__(
        self,
        in_channels: int | Mapping[str, int],
        out_channels: int,
        metadata: tuple[Sequence[str], Sequence[tuple[str, str, str]]],
        heads: int = 1,
    ) -> None: ...
    def forward(
        self, x_dict: Mapping[str, Array], edge_index_dict: Mapping[tuple[str, str, str], Adj]
    ) -> dict[str, Array]: ...
    def __call__(
        self, x_dict: Mapping[str, Array], edge_index_dict: Mapping[tuple[str, str, str], Adj]
    ) -> dict[str, Array]: ...

class HeteroBatchNorm(NormModule):
    r"""Batch normalisation with separate statistics and weights for each type of node.

    Ioffe and Szegedy 2015, "Batch Normalization".

    $$
    x'_i = \gamma_t \odot \frac{x_i - \mu_t}{\sqrt{\max(\sigma_t^2, \epsilon)}} + \beta_t
    $$

    where $t$ is the type of node $i$, and $\mu_t$ and $\sigma_t^2$ are each channel's mean and
    variance over that type. The running variance has no Bessel correction. A type with no nodes in
    a batch keeps its running statistics.

    Call it with `x` of shape `[nodes, in_channels]`, `type_vec` of shape `[nodes]`, and optionally
    the keyword `batch`. A node with -1 in either is padding, and is left out of the statistics. It
    returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        num_types: The number of types.
        eps: The smallest variance to divide by.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        type_vec: Array,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        type_vec: Array,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class HeteroConv(HeteroConvModule):
    r"""Runs a convolution for each edge type, and combines the results at each target type.

    $$
    X'_t = \operatorname{aggr}_{r = (s, \cdot, t)} \operatorname{conv}_r\left((X_s, X_t), A_r\right)
    $$

    Call it like the convolutions inside it, but give each argument as a dict by node type or by
    edge type. Add `_dict` to the name of a keyword, as in `edge_attr_dict=`. It returns a dict of
    features by node type, for the types that edges reach.

    Args:
        convs: A convolution for each `(source type, relation, target type)`.
        aggr: How to combine the results at a node type: `"sum"`, `"mean"`, `"min"`, `"max"` or
            `"cat"`. None stacks them along axis 1.
    """

    def __init__(
        self,
        convs: Mapping[tuple[str, str, str], Layer | Callable[..., object]],
        aggr: str | None = "sum",
    ) -> None: ...
    def forward(self, *args_dict: object, **kwargs_dict: object) -> dict[str, Array]: ...
    def __call__(self, *args_dict: object, **kwargs_dict: object) -> dict[str, Array]: ...

class HeteroDictLinear(SpecModule):
    r"""A separate linear map for each entry of a dict of features.

    $$
    X'_t = X_t W_t^\top + b_t
    $$

    Call it with a dict that maps each type $t$ to `[..., in_channels]`, and may leave types out. It
    returns a dict of `[..., out_channels]` for the same types.

    Args:
        in_channels: The width of the input, or a dict of widths by type. A width of -1 is taken
            from the first input of its type.
        out_channels: The width of the output.
        types: The types, unless `in_channels` is a dict that names them.
        bias: Whether to add $b_t$.
        weight_initializer: How the weights start: `"glorot"`, or None for values that are uniform
            within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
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
    ) -> None: ...
    def forward(self, x_dict: Mapping[str, Array]) -> dict[str, Array]: ...
    def __call__(self, x_dict: Mapping[str, Array]) -> dict[str, Array]: ...

class HeteroLayerNorm(NormModule):
    r"""Layer normalisation with separate weights for each type of node.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    $$
    x'_i = \gamma_t \odot \frac{x_i - \mu_i}{\sqrt{\sigma_i^2 + \epsilon}} + \beta_t
    $$

    where $t$ is the type of node $i$, and $\mu_i$ and $\sigma_i^2$ are the mean and the variance
    over that node's channels.

    Call it with `x` of shape `[nodes, in_channels]` and `type_vec` of shape `[nodes]`. For nodes
    that are sorted by type, you can pass their offsets `type_ptr`, of shape `[num_types + 1]`,
    which then replace `type_vec`. A node with -1 in `type_vec` or in the keyword `batch` is
    padding. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        num_types: The number of types.
        eps: The $\epsilon$ that is added to the variance.
        affine: Whether to learn $\gamma$ and $\beta$.
        mode: Which values the statistics cover. Only `"node"` is supported.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    def __init__(
        self,
        in_channels: int,
        num_types: int,
        eps: float = 1e-05,
        affine: bool = True,
        mode: str = "node",
        device: object = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        type_vec: Array | None = None,
        type_ptr: Array | Sequence[int] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        type_vec: Array | None = None,
        type_ptr: Array | Sequence[int] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class HeteroLinear(SpecModule):
    """A linear map with separate weights for each type of row.

    $$
    x'_i = x_i W_t + b_t
    $$

    where $t$ is the type of row $i$.

    Call it with `x` of shape `[..., in_channels]` and `type_vec` of shape `[...]`, whose types may
    come in any order. A type of -1 marks padding, and gives zeros. It returns
    `[..., out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        num_types: The number of types.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add $b_t$.
        weight_initializer: How the weights start: `"glorot"`, or None for values that are uniform
            within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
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
    ) -> None: ...
    def forward(self, x: Array, type_vec: Array) -> Array: ...
    def __call__(self, x: Array, type_vec: Array) -> Array: ...

class HypergraphConv(BuiltInConvolution):
    r"""Convolution on a hypergraph, from the nodes to their hyperedges and back.

    Bai, Zhang and Torr 2021, "Hypergraph Convolution and Hypergraph Attention".

    $$
    X' = D^{-1} H W B^{-1} H^\top X \Theta + b
    $$

    where $H_{ie}$ is 1 if node $i$ is in hyperedge $e$. The diagonal matrices hold each hyperedge's
    weight ($W$), each hyperedge's size ($B$), and the sum of the weights of each node's hyperedges
    ($D$). With attention, each head replaces the 1 by

    $$
    H_{ie} = \operatorname{softmax} \operatorname{LeakyReLU}\left(\langle a, [\Theta^\top x_i,
      \Theta^\top h_e] \rangle\right)
    $$

    Call it with these arguments:

    - `x`, of shape `[nodes, in_channels]`.
    - `hyperedge_index`, of shape `[2, memberships]`, with the nodes in row 0 and their hyperedges
        in row 1; or a `Graph` of that index.
    - `hyperedge_weight`, of shape `[hyperedges]`, which is optional.
    - `hyperedge_attr`, of shape `[hyperedges, in_channels]`: the $h_e$, only for attention.
    - `num_edges`, the number of hyperedges, which `jax.jit` needs if no other argument gives it.

    It returns `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with `concat=False`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        use_attention: Whether $H$ holds attention weights. The next five options apply only then.
        attention_mode: `"node"` for a softmax over each hyperedge's nodes, or `"edge"` for a
            softmax over each node's hyperedges.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        bias: Whether to add $b$.
        weights_in_degree_only: Whether to leave $W$ out of the product and use the weights only in
            $D$, as PyG does. Set it for a model that PyG trained with `hyperedge_weight`.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        hyperedge_index: Array | Graph,
        hyperedge_weight: Array | None = None,
        hyperedge_attr: Array | None = None,
        num_edges: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        hyperedge_index: Array | Graph,
        hyperedge_weight: Array | None = None,
        hyperedge_attr: Array | None = None,
        num_edges: int | None = None,
    ) -> Array: ...

class InnerProductDecoder(SpecModule):
    r"""Predicts an edge from the dot product of its two nodes' embeddings.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    p_{ij} = \sigma(\langle z_i, z_j \rangle)
    $$

    Call it with `z` of shape `[nodes, channels]` and the edges. It returns `[edges]`, with 0 for a
    padded edge. With `sigmoid=False` it returns the logits.
    """

    def __init__(self) -> None: ...
    def forward(self, z: Array, edge_index: Adj, sigmoid: bool = True) -> Array: ...
    def __call__(self, z: Array, edge_index: Adj, sigmoid: bool = True) -> Array: ...
    def forward_all(self, z: Array, sigmoid: bool = True) -> Array: ...

class InstanceNorm(NormModule):
    r"""Normalises each channel over each graph.

    Ulyanov, Vedaldi and Lempitsky 2016, "Instance Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where $\mu$ and $\sigma^2$ are each channel's mean and variance over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        momentum: The share of each batch in the running statistics, which average the graphs that
            have nodes.
        affine: Whether to learn $\gamma$ and $\beta$.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        momentum: float = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: object = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class JumpingKnowledge(SpecModule):
    r"""Combines the outputs of all layers of a network into one row for each node.

    Xu et al. 2018, "Representation Learning on Graphs with Jumping Knowledge Networks".

    - `"cat"`: $[x^{(1)}_i, \dots, x^{(L)}_i]$
    - `"max"`: $\max_l x^{(l)}_i$
    - `"lstm"`: $\sum_l \alpha_{il} x^{(l)}_i$, where $\alpha_i$ is a softmax of scores from a
        bidirectional LSTM that reads the layers in order

    Call it with a list of arrays of shape `[nodes, channels]`. It returns `[nodes, channels]`, or
    the sum of the widths for `"cat"`.

    Args:
        mode: Which of the three formulas to use.
        channels: The width of each layer's output, which only `"lstm"` needs.
        num_layers: The number of layers $L$, which only `"lstm"` needs.
    """

    def __init__(
        self, mode: str, channels: int | None = None, num_layers: int | None = None
    ) -> None: ...
    def forward(self, xs: Sequence[Array]) -> Array: ...
    def __call__(self, xs: Sequence[Array]) -> Array: ...

class KGEModel(Container):
    """The base class for an embedding of a knowledge graph that you write yourself.

    It holds a learnt row for each node in `node_emb`, and for each relation in `rel_emb`. In a
    subclass of a host's module, write the call and `loss` as in PyG. In a subclass of the spec,
    write `score(self, m, head_index, rel_type, tail_index)` and `loss`.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, which is higher for a likelier one. A triplet with a -1 is padding, and
    scores 0.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    def __init__(
        self, num_nodes: int, num_relations: int, hidden_channels: int, sparse: bool = False
    ) -> None: ...
    def forward(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def __call__(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def loss(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def random_sample(
        self, head_index: Array, rel_type: Array, tail_index: Array
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]: ...

class LEConv(BuiltInConvolution):
    r"""Convolution on the differences between neighbours, which lets it find local extrema.

    Ranjan, Sanyal and Talukdar 2020, "ASAP: Adaptive Structure Aware Pooling for Learning
    Hierarchical Graph Representations".

    $$
    x'_i = W_3 x_i + b_3 + \sum_{j \to i} e_{ji} (W_1 x_j + b_1 - W_2 x_i)
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources
    and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        bias: Whether to add $b_1$ and $b_3$.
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
    ) -> None: ...
    def forward(
        self, x: Features, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class LGConv(BuiltInConvolution):
    """The convolution of LightGCN: a normalised sum of the neighbours, with no weights.

    He et al. 2020, "LightGCN".

    $$
    X' = D^{-1/2} A D^{-1/2} X
    $$

    where $D$ holds the row sums of $A$. No self-loops are added.

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`. It returns `[nodes, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class LSTMAggregation(AggregationModule):
    r"""Reads each group's rows in order with an LSTM, and returns the last output.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    \begin{aligned}
    (h_t, c_t) &= \operatorname{LSTM}(x_t, h_{t-1}, c_{t-1}) \\
    y &= h_n
    \end{aligned}
    $$

    where $n$ is the size of the group, and the first state is zeros. An empty group gives 0.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`, or twice that width with
    `bidirectional=True`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the LSTM's state.
        max_num_elements: A bound on the size of a group, which a trace needs, here or in the call.
            A larger group is an error, or gives NaN where compiled code cannot raise.
        num_layers: The number of stacked layers, each of which reads the outputs of the one before.
        bias: Whether the gates have biases.
        dropout: The probability that training drops a value between two layers.
        bidirectional: Whether each layer also reads the rows backwards.
        fill_with_zeros: Whether to go on after a group's last row and read rows of zeros, as PyG
            does. Every group then takes `max_num_elements` steps, or by default as many as the
            largest group has rows. Set it for a model that PyG trained.
        proj_size: If it is not 0, each output is mapped to this smaller width, which replaces
            `out_channels` in the result.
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
        fill_with_zeros: bool = False,
        proj_size: int = 0,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...

class LabelPropagation(BuiltInConvolution):
    r"""Spreads known labels along the edges. It has no weights.

    Zhu and Ghahramani 2002, "Learning from Labeled and Unlabeled Data with Label Propagation", in
    the form of Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph
    Neural Networks".

    $$
    Y_{k+1} = \operatorname{clip}\left(\alpha S Y_k + (1 - \alpha) Y_0, \; 0, \; 1\right)
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added. An
    `edge_weight`, or the values of a `SparseTensor`, are taken as the entries of $S$ itself, and
    are not normalised. Any other sparse matrix is $A$.

    Call it with `y` and the edges. `y` is floats of shape `[nodes, classes]`, or each node's class
    as an integer, with -1 for none. It returns `[nodes, classes]`, which has no gradient. These
    arguments are optional:

    - `mask`: the nodes whose labels are known, as booleans or as indices.
    - `edge_weight`, of shape `[edges]`.
    - `post_step`: a function that replaces the clip after each step.
    - `num_classes`, which `jax.jit` and a `Shard` need if `y` holds integers.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        num_layers: The number of steps.
        alpha: The share $\alpha$ of the neighbours in each step.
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
    ) -> None: ...
    def forward(
        self,
        y: Array,
        edge_index: Adj | Shard,
        mask: Array | None = None,
        edge_weight: Array | None = None,
        post_step: Callable[[Array], Array] | None = None,
        *,
        num_classes: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        y: Array,
        edge_index: Adj | Shard,
        mask: Array | None = None,
        edge_weight: Array | None = None,
        post_step: Callable[[Array], Array] | None = None,
        *,
        num_classes: int | None = None,
    ) -> Array: ...

class LayerNorm(LayerNormModule):
    r"""Normalises all channels together, over each graph or over each node.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    $$
    x'_i = \gamma \odot \frac{x_i - \mu}{\sqrt{\sigma^2 + \epsilon}} + \beta
    $$

    where the numbers $\mu$ and $\sigma^2$ are the mean and the variance of the values that `mode`
    names.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`,
    which gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with
    `batch`. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        eps: The $\epsilon$ that is added to the variance.
        affine: Whether to learn $\gamma$ and $\beta$.
        mode: `"graph"` takes the statistics over all channels of all nodes of a graph. `"node"`
            takes them over the channels of each node.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    def __init__(
        self,
        in_channels: int,
        eps: float = 1e-05,
        affine: bool = True,
        mode: str = "graph",
        device: object = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class LightGCN(SpecModule):
    r"""A recommender that smooths learnt embeddings over the graph of users and items.

    He et al. 2020, "LightGCN: Simplifying and Powering Graph Convolution Network for
    Recommendation".

    $$
    \begin{aligned}
    Z &= \sum_{k=0}^{K} \alpha_k S^k E \\
    \operatorname{score}(i, j) &= \langle z_i, z_j \rangle
    \end{aligned}
    $$

    where $E$ is the learnt table of embeddings, and $S = D^{-1/2} A D^{-1/2}$ is the normalised
    adjacency matrix, with no self-loops added.

    Call it with the edges among all users and items, and optionally `edge_label_index` of shape
    `[2, pairs]` and `edge_weight` of shape `[edges]`. It returns a score for each pair, or for each
    edge if there are no pairs. A padded pair scores 0.

    It also takes the shared keywords `aggr`, `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        num_nodes: The number of users and items together.
        embedding_dim: The width of $E$.
        num_layers: The highest power $K$.
        alpha: The weights $\alpha_k$: one number, or $K + 1$ of them. The default is $1 / (K + 1)$.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself.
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
    ) -> None: ...
    def forward(
        self, edge_index: Adj, edge_label_index: Adj | None = None, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, edge_index: Adj, edge_label_index: Adj | None = None, edge_weight: Array | None = None
    ) -> Array: ...
    def get_embedding(self, edge_index: Adj, edge_weight: Array | None = None) -> Array: ...
    def predict_link(
        self,
        edge_index: Adj,
        edge_label_index: Adj | None = None,
        edge_weight: Array | None = None,
        prob: bool = False,
    ) -> Array: ...
    def recommend(
        self,
        edge_index: Adj,
        edge_weight: Array | None = None,
        src_index: Array | None = None,
        dst_index: Array | None = None,
        k: int = 1,
        sorted: bool = True,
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
    ) -> Array: ...
    def recommendation_loss(
        self,
        pos_edge_rank: Array,
        neg_edge_rank: Array,
        node_id: Array | None = None,
        lambda_reg: float = 0.0001,
        *,
        mask: Array | None = None,
    ) -> Array: ...

class Linear(SpecModule):
    r"""A linear map with an optional bias.

    $$
    X' = X W^\top + b
    $$

    Call it with `x` of shape `[..., in_channels]`, or with a sparse matrix. It returns
    `[..., out_channels]`.

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        bias: Whether to add $b$.
        weight_initializer: How $W$ starts: `"glorot"`; or `"uniform"`, `"kaiming_uniform"` or None,
            which all give values that are uniform within `1 / sqrt(in_channels)`.
        bias_initializer: How the bias starts: `"zeros"`, or None for values that are uniform within
            `1 / sqrt(in_channels)`.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        bias: bool = True,
        weight_initializer: str | None = None,
        bias_initializer: str | None = None,
    ) -> None: ...
    def forward(self, x: Array) -> Array: ...
    def __call__(self, x: Array) -> Array: ...

class MFConv(BuiltInConvolution):
    r"""The convolution of molecular fingerprints, with separate weights for each degree.

    Duvenaud et al. 2015, "Convolutional Networks on Graphs for Learning Molecular Fingerprints".

    $$
    x'_i = V_d x_i + W_d \sum_{j \to i} x_j + b_d
    $$

    where $d$ is the number of edges into $i$, up to `max_degree`.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        max_degree: The largest degree with weights of its own. Nodes of a higher degree use those
            too.
        bias: Whether to add $b_d$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class MLP(SpecModule):
    r"""A multi-layer perceptron: linear maps, each followed by a norm, an activation and dropout.

    $$
    x^{(l+1)} = \operatorname{dropout}\left(\operatorname{act}\left(\operatorname{norm}(W_l x^{(l)}
      + b_l)\right)\right)
    $$

    By default the last layer is only its linear map. Give the widths in one of two ways:

    ```python
    MLP([16, 32, 32, 4])
    MLP(in_channels=16, hidden_channels=32, out_channels=4, num_layers=3)
    ```

    Call it with `x` of shape `[..., in_channels]`, and optionally `batch` and `batch_size` for the
    norms. With a norm, `x` must be `[rows, in_channels]`. It returns `[..., out_channels]`. With
    `return_emb=True` it returns the output and the last hidden features, and with
    `return_emb=False` the output and None.

    Args:
        channel_list: Every width, from the input's to the output's.
        in_channels: The width of the input, or -1 to take it from the first input.
        hidden_channels: The width of each hidden layer, in place of `channel_list`.
        out_channels: The width of the output.
        num_layers: The number of linear maps, in place of `channel_list`.
        dropout: The probability that training drops a hidden feature, or a list with one for each
            layer.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        plain_last: Whether the last linear map has no norm and no activation after it.
        bias: Whether the linear maps have biases, or a list with one value for each map.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        return_emb: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
        return_emb: bool | None = None,
    ) -> Any: ...

class MLPAggregation(AggregationModule):
    r"""Concatenates each group's rows in order, and maps them with an `MLP`.

    Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    y = \operatorname{MLP}([x_1, \dots, x_n, 0, \dots, 0])
    $$

    Rows of zeros fill each group up to `max_num_elements`. A batch norm leaves out empty groups.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, out_channels]`.

    Args:
        in_channels: The width of the rows.
        out_channels: The width of the result.
        max_num_elements: The number of rows that the MLP takes. A larger group is an error, or
            gives NaN where compiled code cannot raise.
        channel_list: Every width of the MLP, in place of `hidden_channels` and `num_layers`.
        hidden_channels: The width of each hidden layer.
        num_layers: The number of linear maps.
        dropout: The probability that training drops a hidden feature, or a list with one for each
            layer.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        plain_last: Whether the last linear map has no norm and no activation after it.
        bias: Whether the linear maps have biases, or a list with one value for each map.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MaxAggregation(AggregationModule):
    r"""The maximum of each feature in each group.

    $$
    y = \max_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MeanAggregation(AggregationModule):
    r"""The mean of each group.

    $$
    y = \frac{1}{n} \sum_{i=1}^{n} x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MeanSubtractionNorm(NormModule):
    r"""Subtracts each graph's mean from its nodes' features.

    Yang et al. 2020, "Revisiting Over-smoothing in Deep GCNs".

    $$
    x'_i = x_i - \operatorname{mean}_j x_j
    $$

    where $j$ runs over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, ...]`, and optionally `batch` of shape `[nodes]`, which gives
    each node's graph, or -1 for padding. Under `jax.jit`, pass the number of graphs with `batch`,
    as `dim_size` or as `batch_size`. It returns the shape of `x`.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        dim_size: int | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        dim_size: int | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...

class MedianAggregation(AggregationModule):
    """The median of each feature in each group.

    A group of even size gives the lower of its two middle values. A NaN among the values gives NaN.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        fill_value: The result for an empty group.
    """

    def __init__(self, fill_value: float = 0.0) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MeshCNNConv(BuiltInConvolution):
    """Convolution on the edges of a triangle mesh.

    Hanocka et al. 2019, "MeshCNN: A Network with an Edge".

    $$
    x'_i = W_0 x_i + W_1 |x_a - x_c| + W_2 (x_a + x_c) + W_3 |x_b - x_d| + W_4 (x_b + x_d)
    $$

    Each node $i$ stands for an edge of the mesh, which lies between two triangles. Going
    counter-clockwise from $i$, the other edges of one triangle are $a$ and $b$, and those of the
    second triangle are $c$ and $d$.

    Call it with `x` of shape `[nodes, in_channels]` and an `edge_index` that has, for each $i$, the
    four columns $(a, i), (b, i), (c, i), (d, i)$ next to each other. Any other order is an error,
    or gives NaN in a trace. A node with no columns gets $W_0 x_i$. The keyword `batch` gives each
    target's graph, or -1 for padding. The norms inside the networks get `batch` and `batch_size`.
    It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        kernels: Five networks to use in place of $W_0$ to $W_4$, which by default are affine maps.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class MessageNorm(NormModule):
    r"""Scales each node's aggregated message to the length of the node's own features.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    m'_i = s \, \|x_i\|_p \, \frac{m_i}{\|m_i\|_p}
    $$

    Call it with `x` of shape `[nodes, features]`, the aggregated messages `msg` of shape
    `[nodes, channels]`, and optionally `p`, which is a positive number or `math.inf`. It returns
    `[nodes, channels]`.

    Args:
        learn_scale: Whether to train the scale $s$, which starts at 1.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    def __init__(self, learn_scale: bool = False, device: object = None) -> None: ...
    def forward(self, x: Array, msg: Array, p: float = 2.0) -> Array: ...
    def __call__(self, x: Array, msg: Array, p: float = 2.0) -> Array: ...

class MetaLayer(SpecModule):
    """Updates the edges, then the nodes, then the graphs, each with a model of your own.

    Battaglia et al. 2018, "Relational inductive biases, deep learning, and graph networks".

    ```python
    edge_attr = edge_model(x[source], x[target], edge_attr, u, batch[source])
    x = node_model(x, edge_index, edge_attr, u, batch)
    u = global_model(x, edge_index, edge_attr, u, batch)
    ```

    Call it with `x` of shape `[nodes, ...]`, the edges, and optionally `edge_attr` of shape
    `[edges, ...]`, `u` of shape `[graphs, ...]` and `batch` of shape `[nodes]`. It returns
    `(x, edge_attr, u)`.

    For a padded edge, `edge_model` gets a copy of a real edge's features and a batch of -1. Its
    batch norms leave that edge out, and its result for the edge becomes zeros. The other two models
    get the edges as they came, so they should read them with `xgnn.ops`, which handles padding.

    Args:
        edge_model: Updates the edges: a spec, a module of the host, a function, or None to change
            nothing.
        node_model: Updates the nodes, and is given in the same ways.
        global_model: Updates the graphs, and is given in the same ways.
    """

    def __init__(
        self,
        edge_model: Layer | Callable[..., object] | None = None,
        node_model: Layer | Callable[..., object] | None = None,
        global_model: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        u: Array | None = None,
        batch: Array | None = None,
    ) -> tuple[Array, Array | None, Array | None]: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        u: Array | None = None,
        batch: Array | None = None,
    ) -> tuple[Array, Array | None, Array | None]: ...

class MinAggregation(AggregationModule):
    r"""The minimum of each feature in each group.

    $$
    y = \min_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MixHopConv(BuiltInConvolution):
    r"""Concatenates the features that reach a node over several numbers of hops.

    Abu-El-Haija et al. 2019, "MixHop: Higher-Order Graph Convolutional Architectures via Sparsified
    Neighborhood Mixing".

    $$
    X' = \left[S^{p_1} X W_{p_1}^\top, \; S^{p_2} X W_{p_2}^\top, \; \dots\right] + b
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, len(powers) * out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each power's result.
        powers: The powers $p$. The default is `[0, 1, 2]`.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class MulAggregation(AggregationModule):
    r"""The product of each feature in each group.

    $$
    y = \prod_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 1.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class MultiAggregation(AggregationModule):
    r"""Runs several aggregations, and combines their results.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets"; Tailor et al. 2022, "Do
    We Need Anisotropic Graph Neural Networks?".

    $$
    y = \operatorname{combine}\left(\operatorname{aggr}_1(X), \dots, \operatorname{aggr}_k(X)\right)
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    a row for each group.

    Args:
        aggrs: The aggregations, or their names.
        aggrs_kwargs: A dict of options for each entry of `aggrs`.
        mode: How to combine the results. `"cat"` concatenates them, and `"proj"` adds a linear map
            to that. `"attn"` lets them attend to each other and takes the mean. `"sum"`, `"mean"`,
            `"max"`, `"min"`, `"logsumexp"`, `"std"` and `"var"` reduce them elementwise.
        mode_kwargs: The options of the mode. `"proj"` and `"attn"` need `in_channels`, as one width
            or one for each aggregation, and `out_channels`. `"attn"` also takes `num_heads` and
            `dropout`.
    """

    def __init__(
        self,
        aggrs: Sequence[str | Layer | Callable[..., object]],
        aggrs_kwargs: Sequence[Mapping[str, Any]] | None = None,
        mode: str | None = "cat",
        mode_kwargs: Mapping[str, Any] | None = None,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class NNConv(BuiltInConvolution):
    r"""Convolution in which a network turns each edge's features into a matrix.

    Gilmer et al. 2017, "Neural Message Passing for Quantum Chemistry".

    $$
    x'_i = W x_i + \operatorname{aggr}_{j \to i} \operatorname{nn}(e_{ji})^\top x_j + b
    $$

    where the output of `nn` is read as a matrix of shape `[in_channels, out_channels]`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, features]`. For a bipartite graph, `x` is a pair for the sources and the targets, and
    `size` may give their numbers. The keyword `batch` gives each target's graph, or -1 for padding.
    The norms inside the networks get `batch` and `batch_size`. It returns
    `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        nn: The network that maps `edge_attr` to `[edges, in_channels * out_channels]`.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class Node2Vec(SpecModule):
    r"""Learns an embedding for each node, close to those of the nodes that random walks visit next.

    Grover and Leskovec 2016, "node2vec: Scalable Feature Learning for Networks".

    $$
    L = -\operatorname{mean}_{(i, j) \in P} \log \sigma(\langle z_i, z_j \rangle) -
      \operatorname{mean}_{(i, j) \in N} \log \sigma(-\langle z_i, z_j \rangle)
    $$

    where the pairs in $P$ lie close together on a random walk, and the pairs in $N$ are random.

    Call it with node ids, or with nothing for all nodes. It returns their embeddings, as
    `[nodes, embedding_dim]`. To train it, minimise `loss(pos_rw, neg_rw)` on each batch of
    `loader(batch_size=..., shuffle=True)`.

    Args:
        edge_index: The edges, `[2, edges]`. The module keeps a copy in host memory, which no
            checkpoint holds.
        embedding_dim: The width of an embedding.
        walk_length: The number of nodes in a walk, including its start. A walk stays at a dead end.
        context_size: The number of nodes in each window of a walk. A window's first node is paired
            with each of the others.
        walks_per_node: How many walks start from each node.
        p: A step back to the previous node has the weight $1 / p$.
        q: A step to a node that the previous node has no edge to has the weight $1 / q$.
        num_negative_samples: The number of random sequences of nodes for each true walk.
        num_nodes: The number of nodes. The default is one more than the largest index.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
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
    ) -> None: ...
    def forward(self, batch: Array | None = None) -> Array: ...
    def __call__(self, batch: Array | None = None) -> Array: ...
    def pos_sample(self, batch: Array) -> Array: ...
    def neg_sample(self, batch: Array) -> Array: ...
    def sample(self, batch: Array | Sequence[int]) -> tuple[Array, Array]: ...
    def loader(self, **kwargs: Any) -> Loader[tuple[Array, Array]]: ...
    def loss(self, pos_rw: Array, neg_rw: Array) -> Array: ...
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

class PANConv(BuiltInConvolution):
    r"""Convolution over all walks up to a given length, with a learnt weight for each length.

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    M &= Z^{-1/2} \left(\sum_{n=0}^{L} w_0 w_1 \cdots w_n A^n\right) Z^{-1/2} \\
    X' &= M X W^\top + b
    \end{aligned}
    $$

    As in PyG, the diagonal matrix $Z$ counts the nodes that reach each node in up to $L$ steps.

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns the output
    `[nodes, out_channels]` and the matrix $M$, which a `PANPooling` takes. $M$ is a
    `TransitionMatrix`, or a `SparseTensor` if the edges were one.

    `jax.jit` needs the keyword `capacity`. It pads $M$ to that many entries, and adds a third
    result: the number of entries that were needed.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        filter_size: The length $L$ of the longest walks.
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
    ) -> None: ...
    def forward(self, x: Array, edge_index: Adj, *, capacity: int | None = None) -> Any: ...
    def __call__(self, x: Array, edge_index: Adj, *, capacity: int | None = None) -> Any: ...

class PANPooling(SpecModule):
    r"""Keeps the nodes that score highest by their features and by the matrix of a `PANConv`.

    Ma et al. 2020, "Path Integral Based Convolution and Pooling for Graph Neural Networks".

    $$
    \begin{aligned}
    y_j &= f\left(\beta_1 \langle p, x_j \rangle + \beta_2 \sum_i M_{ij}\right) \\
    x'_j &= y_j x_j
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the matrix `M` of a `PANConv` or any sparse
    matrix with values, and optionally `batch`. It returns
    `(x, edge_index, edge_weight, batch, perm, score)`, where the new edges are the kept entries of
    `M`, `perm` has the indices of the kept nodes, and `score` their $y_j$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        min_score: If given, the scores are a softmax over each graph, and the nodes that score
            above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        min_score: float | None = None,
        multiplier: float = 1.0,
        nonlinearity: str | Layer | Callable[..., object] | None = "tanh",
    ) -> None: ...
    def forward(
        self,
        x: Array,
        M: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Array,
        M: Adj,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...

class PDNConv(BuiltInConvolution):
    r"""`GCNConv` with edge weights that a small network computes from the edge features.

    Rozemberczki et al. 2021, "Pathfinder Discovery Networks for Neural Message Passing".

    $$
    \begin{aligned}
    A_{ij} &= \sigma\left(W_2 \operatorname{ReLU}(W_1 e_{ji} + b_1) + b_2\right) \\
    X' &= D^{-1/2} (A + I) D^{-1/2} X W^\top + b
    \end{aligned}
    $$

    where $D$ holds the row sums of $A + I$.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. Without `edge_attr`, the weights are 1, or the values of a sparse matrix.
    It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        edge_dim: The width of the edge features.
        hidden_channels: The hidden width of the network on the edges.
        add_self_loops: Whether normalising first gives a self-loop of weight 1 to each node that
            has none.
        normalize: Whether to multiply by $D^{-1/2}$ on both sides.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...

class PNA(StackModule):
    """A network of several `PNAConv` layers.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    The layers are stacked as in `GCN`, and each convolution gets the keyword-only options. Of
    those, `aggregators`, `scalers` and `deg` are required. `act` comes between the convolutions,
    and the networks inside them have a ReLU.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if it has an `edge_dim`, the
    keyword `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`. The
    keywords `batch` and `batch_size` go to the norms. Given a sampled batch's
    `num_sampled_nodes_per_hop` and `num_sampled_edges_per_hop`, each layer leaves out one more hop,
    and the output has only the first nodes.

    It also takes the shared keywords `aggr_kwargs` and `flow`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
        hidden_channels: The width between the layers.
        num_layers: The number of convolutions.
        out_channels: The width of the output. The default is `hidden_channels`.
        dropout: The probability that training drops a hidden feature.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        act_first: Whether the activation comes before the norm.
        act_kwargs: The options of an activation that is given by name.
        norm: The norm: a name such as `"layer_norm"`, a layer to copy, or None.
        norm_kwargs: The options of a norm that is given by name.
        jk: How a `JumpingKnowledge` combines the outputs of all layers: `"cat"`, `"max"` or
            `"lstm"`; or `"last"` for the last one alone. A linear map then gives the output.
        aggregators: The aggregations, such as `["mean", "max", "std"]`.
        scalers: The functions of the degree, as in `DegreeScalerAggregation`.
        deg: How many training nodes have each in-degree, as `PNAConv.get_degree_histogram(loader)`
            counts them.
        edge_dim: The width of the edge features, if there are any.
        towers: The number of parallel towers in each convolution.
        pre_layers: The number of linear maps before each aggregation.
        post_layers: The number of linear maps after each aggregation.
        divide_input: Whether each tower gets its own slice of the input's channels.
        train_norm: Whether to train the mean degrees that the scalers divide by.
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
    ) -> None: ...
    def forward(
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
    ) -> Any: ...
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
    ) -> Any: ...

class PNAConv(BuiltInConvolution):
    r"""Principal neighbourhood aggregation: several aggregators, each scaled by the node's degree.

    Corso et al. 2020, "Principal Neighbourhood Aggregation for Graph Nets".

    Each tower computes

    $$
    \begin{aligned}
    m_{ij} &= \operatorname{pre}([x_i, x_j, W_e e_{ji}]) \\
    h_i &= \operatorname{post}\left([x_i, \operatorname{aggr}_{j \to i} m_{ij}]\right)
    \end{aligned}
    $$

    where $\operatorname{aggr}$ is a `DegreeScalerAggregation`, which concatenates each aggregator
    times each scaler. The output is an affine map of the concatenated towers.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        aggregators: The aggregations, such as `["mean", "max", "std"]`.
        scalers: The functions of the degree, as in `DegreeScalerAggregation`.
        deg: How many training nodes have each in-degree, as `PNAConv.get_degree_histogram(loader)`
            counts them.
        edge_dim: The width of the edge features, if there are any.
        towers: The number of parallel towers, which must divide `out_channels`.
        pre_layers: The number of linear maps in the network before the aggregation.
        post_layers: The number of linear maps in the network after the aggregation.
        divide_input: Whether each tower gets its own slice of the input's channels.
        act: The activation inside the two networks: a name, a function or a module.
        act_kwargs: The options of an activation that is given by name.
        train_norm: Whether to train the mean degrees that the scalers divide by.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...
    @staticmethod
    def get_degree_histogram(
        loader: Iterable[Data],
    ) -> numpy.ndarray[tuple[Any, ...], numpy.dtype[numpy.int64]]: ...

class PPFConv(BuiltInConvolution):
    r"""Convolution on a point cloud, with features of point pairs that no rotation changes.

    Deng, Birdal and Ilic 2018, "PPFNet: Global Context Aware Local Features for Robust 3D Point
    Matching".

    $$
    \begin{aligned}
    d &= p_j - p_i \\
    q_{ij} &= \left[\|d\|, \angle(n_i, d), \angle(n_j, d), \angle(n_i, n_j)\right] \\
    x'_i &= g\left(\max_{j \to i} f([x_j, q_{ij}])\right)
    \end{aligned}
    $$

    where $n_i$ is the normal at point $i$. An angle with a vector of length 0 is 0.

    Call it with `x` of shape `[nodes, features]` or None, the positions `pos` and the normals
    `normal`, both `[nodes, 3]`, and the edges. For a bipartite graph, each array is a pair for the
    sources and the targets. The keyword `batch` gives each target's graph, or -1 for padding. The
    norms inside the networks get `batch` and `batch_size`. It returns a row for each target.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        local_nn: The network $f$, which takes `[edges, features + 4]`. None is the identity.
        global_nn: The network $g$, which takes each target's aggregate. None is the identity.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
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
    ) -> None: ...
    def forward(
        self,
        x: Features | None,
        pos: Features,
        normal: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features | None,
        pos: Features,
        normal: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class PaiNN(SpecModule):
    r"""Predicts the energy of atomic structures, with vector features that rotate with the atoms.

    Schütt, Unke and Gastegger 2021, "Equivariant message passing for the prediction of tensorial
    properties and molecular spectra".

    Each atom has scalar features $s_i$ and vector features $v_i$. Each block sends messages between
    the atoms, and then mixes the two kinds of features within each atom:

    $$
    \begin{aligned}
    s'_i &= s_i + \sum_{j \to i} a_{ij} \\
    v'_i &= v_i + \sum_{j \to i} \left(b_{ij} \odot v_j + c_{ij} \hat{r}_{ij}\right) \\
    s''_i &= s'_i + a_i + b_i \odot \langle U v'_i, V v'_i \rangle \\
    v''_i &= v'_i + c_i \odot U v'_i
    \end{aligned}
    $$

    Here $\hat{r}_{ij}$ is the direction of an edge. Networks compute $a_{ij}$, $b_{ij}$ and
    $c_{ij}$ from $s_j$ and the edge's length, and $a_i$, $b_i$ and $c_i$ from $s'_i$ and
    $\|V v'_i\|$. The energy is the sum over the atoms of a network of $s_i$.

    Call it with the atomic numbers `z` of shape `[atoms]`, `pos` of shape `[atoms, 3]`, and
    optionally `batch`. It takes the same keywords as `SchNet`, such as `cell`, and returns
    `[structures, 1]`.

    Args:
        hidden_channels: The number of an atom's scalar features, and of its vector features.
        num_interactions: The number of blocks.
        num_radial: The number of Bessel functions that expand a distance.
        cutoff: The distance from which atoms do not interact.
        mean: A shift of each atom's energy.
        std: A factor for each atom's energy, which applies before the shift.
        atomref: An energy for each element, by atomic number, which is added to each atom and then
            trained. An element that it leaves out starts at 0.
        eps: What is added under the square root of a vector feature's length. Without it the energy
            has a cusp wherever such a vector passes through 0, and molecular dynamics drift.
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
    ) -> None: ...
    def forward(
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
    ) -> Array: ...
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
    ) -> Array: ...

class PairNorm(NormModule):
    r"""Centres each graph's features, and keeps their mean squared length constant.

    Zhao and Akoglu 2020, "PairNorm: Tackling Oversmoothing in GNNs".

    $$
    \begin{aligned}
    c_i &= x_i - \operatorname{mean}_j x_j \\
    x'_i &= s \, \frac{c_i}{\sqrt{\epsilon + \operatorname{mean}_j \|c_j\|^2}}
    \end{aligned}
    $$

    where $j$ runs over the nodes of $i$'s graph.

    Call it with `x` of shape `[nodes, features]`, and optionally `batch` of shape `[nodes]`, which
    gives each node's graph, or -1 for padding. Under `jax.jit`, pass `batch_size` with `batch`. It
    returns the shape of `x`.

    Args:
        scale: The factor $s$.
        scale_individually: Whether to divide each node by its own $\epsilon + \|c_i\|$ instead.
        eps: The $\epsilon$ in the divisor.
    """

    def __init__(
        self, scale: float = 1.0, scale_individually: bool = False, eps: float = 1e-05
    ) -> None: ...
    def forward(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class PerformerAttention(SpecModule):
    r"""Attention over a whole graph, in time that grows only linearly with its size.

    Choromanski et al. 2021, "Rethinking Attention with Performers".

    With $q$, $k$ and $v$ linear maps of $x$, each head computes

    $$
    \begin{aligned}
    \phi(q) &= \operatorname{kernel}(P q) + 0.001 \\
    h_i &= \frac{\sum_j \langle \phi(q_i), \phi(k_j) \rangle v_j}{\sum_j \langle \phi(q_i),
      \phi(k_j) \rangle}
    \end{aligned}
    $$

    where $j$ runs over the real nodes of $i$'s graph. The random matrix $P$ is saved but not
    trained. The output is an affine map of the concatenated heads.

    Call it with `x` of shape `[graphs, nodes, channels]`, and optionally a `mask` of shape
    `[graphs, nodes]` that is false for padding. Or call it with `x` of shape `[nodes, channels]`,
    and optionally the keywords `batch`, `batch_size` and `max_num_nodes`, as for `GPSConv`. It
    returns the shape of `x`.

    Args:
        channels: The width of the input and of the output.
        heads: The number of attention heads.
        head_channels: The width of each head. None means `channels / heads`.
        kernel: A function with no negative values, its name, or a module.
        qkv_bias: Whether the maps to $q$, $k$ and $v$ have biases.
        attn_out_bias: Whether the map to the output has a bias.
        dropout: The probability that training drops a value of the output.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        mask: Array | None = None,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        mask: Array | None = None,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
        max_num_nodes: int | None = None,
    ) -> Array: ...
    def redraw_projection_matrix(self) -> None: ...

class PointGNNConv(BuiltInConvolution):
    r"""Convolution on a point cloud, in which each point learns a shift of its own position.

    Shi and Rajkumar 2020, "Point-GNN: Graph Neural Network for 3D Object Detection in a Point
    Cloud".

    $$
    x'_i = x_i + g\left(\max_{j \to i} f\left([p_j - p_i + h(x_i), x_j]\right)\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the positions `pos` of shape `[nodes, axes]`, and
    the edges. For a bipartite graph, `x` and `pos` are pairs for the sources and the targets. The
    keyword `batch` gives each target's graph, or -1 for padding. The norms inside the networks get
    `batch` and `batch_size`. It returns `[targets, features]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        mlp_h: The network $h$, from `[edges, features]` to `[edges, axes]`.
        mlp_f: The network $f$, which takes `[edges, axes + features]`.
        mlp_g: The network $g$, from each target's aggregate to `[targets, features]`.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class PointNetConv(BuiltInConvolution):
    r"""The set abstraction of PointNet++: a network on each neighbour and its relative position.

    Qi et al. 2017, "PointNet++".

    $$
    x'_i = g\left(\max_{j \to i} f([x_j, p_j - p_i])\right)
    $$

    Call it with `x` of shape `[nodes, features]` or None, the positions `pos` of shape
    `[nodes, axes]`, and the edges. For a bipartite graph, `pos` is a pair for the sources and the
    targets. The keyword `batch` gives each target's graph, or -1 for padding. The norms inside the
    networks get `batch` and `batch_size`. It returns a row for each target.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        local_nn: The network $f$, which takes `[edges, features + axes]`. None is the identity.
        global_nn: The network $g$, which takes each target's aggregate. None is the identity.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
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
    ) -> None: ...
    def forward(
        self,
        x: Features | None,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features | None,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class PointTransformerConv(BuiltInConvolution):
    r"""Attention on a point cloud, with a separate weight for each channel.

    Zhao et al. 2021, "Point Transformer".

    $$
    \begin{aligned}
    \delta_{ij} &= f(p_i - p_j) \\
    \alpha_{ij} &= \operatorname{softmax}_j g(W_{\text{dst}} x_i - W_{\text{src}} x_j + \delta_{ij})
      \\
    x'_i &= \sum_{j \to i} \alpha_{ij} \odot (W x_j + \delta_{ij})
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the positions `pos` of shape `[nodes, 3]`, and
    the edges. For a bipartite graph, `x` and `pos` are pairs for the sources and the targets. The
    keyword `batch` gives each target's graph, or -1 for padding. The norms inside the networks get
    `batch` and `batch_size`. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        pos_nn: The network $f$, from each edge's offset to `[edges, out_channels]`. The default is
            an affine map of 3 axes.
        attn_nn: The network $g$, which maps the scores `[edges, out_channels]`. None is the
            identity.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        pos: Features,
        edge_index: Adj | Shard,
        *,
        batch: Array | Shard | GroupResults | None = None,
        batch_size: int | None = None,
    ) -> Array: ...

class PolynomialCutoff(SpecModule):
    r"""An envelope that falls smoothly from 1 to 0 along a polynomial.

    Gasteiger et al. 2020, "Directional Message Passing for Molecular Graphs".

    $$
    f(d) = 1 - u^p \left(1 + p (1 - u) + \frac{p (p + 1)}{2} (1 - u)^2\right)
    $$

    for $u = d / c < 1$, and 0 from there on. Its first two derivatives at $c$ are 0 too.

    Call it with distances of any shape, and it returns the same shape.

    Args:
        cutoff: The distance $c$ from which the envelope is 0.
        p: The exponent. With a larger one, the envelope stays near 1 for longer.
    """

    def __init__(self, cutoff: float = 5.0, p: int = 6) -> None: ...
    def forward(self, dist: Array) -> Array: ...
    def __call__(self, dist: Array) -> Array: ...

class PowerMeanAggregation(AggregationModule):
    r"""The power mean, which ranges from the mean to the maximum as $p$ grows.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    y = \left(\frac{1}{n} \sum_{i=1}^{n} x_i^p\right)^{1/p}
    $$

    Unless $p$ is a constant 1, the base of each power is first clamped.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        p: The power, or its first value if it is trained.
        learn: Whether to train $p$.
        channels: The number of values of $p$: 1, or the width of `x`. More than 1 needs
            `learn=True`.
        clamp_min: The smallest base of a power, or None for no limit.
        clamp_max: The largest base of a power, or None for no limit.
    """

    def __init__(
        self,
        p: float = 1.0,
        learn: bool = False,
        channels: int = 1,
        clamp_min: float | None = 0.0001,
        clamp_max: float | None = 100.0,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class QuantileAggregation(AggregationModule):
    r"""A quantile of each feature in each group.

    $$
    y = x_{(q (n - 1))}
    $$

    where $x_{(0)} \le \dots \le x_{(n-1)}$ are the group's values of one feature in ascending
    order. A NaN among those values gives NaN.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`, or `[groups, len(q) * features]` for a list.

    Args:
        q: A number from 0 to 1, or a list of them whose results are concatenated.
        interpolation: What a place between two values gives: the `"lower"` value, the `"higher"`
            one, the `"nearest"`, their `"midpoint"`, or a `"linear"` mix of the two.
        fill_value: The result for an empty group.
    """

    def __init__(
        self, q: float | Sequence[float], interpolation: str = "linear", fill_value: float = 0.0
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class RGATConv(BuiltInConvolution):
    r"""Graph attention with a matrix for each edge type.

    Busbridge et al. 2019, "Relational Graph Attention Networks". The options of `mod` are from
    Zhang and Xie 2020, "Improving Attention Mechanism in Graph Neural Networks via Cardinality
    Preservation".

    For an edge of type $r$, with $z_i = x_i W_r$ and $z_j = x_j W_r$, each head computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \operatorname{LeakyReLU}(z_i Q + z_j K + e_{ji} W_e E)
      \\
    x'_i &= \sum_{j \to i} \alpha_{ij} z_j + b
    \end{aligned}
    $$

    Call it with `x`, the edges, `edge_type` of shape `[edges]`, and optionally `edge_attr` of shape
    `[edges, edge_dim]`. `x` is `[nodes, in_channels]`, or ids of shape `[nodes]` that stand for
    one-hot rows. For a bipartite graph, `x` is a pair for the sources and the targets, and `size`
    may give their numbers.

    It returns `[targets, heads * dim * out_channels]`, or `[targets, dim * out_channels]` with
    `concat=False`. With `return_attention_weights=True` it returns
    `(output, (edge_index, weights))`, where the weights are `[edges, heads * dim]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input.
        out_channels: The width of each head.
        num_relations: The number of edge types.
        num_bases: If given, each $W_r$ is a learnt combination of this many shared matrices.
        num_blocks: If given, each $W_r$ is block-diagonal with this many blocks.
        mod: How the output reflects the number $n$ of edges into $i$. `"additive"` adds
            $w \odot \sum_j z_j$ for a learnt $w$, and `"f-additive"` adds $\sum_j z_j$. `"scaled"`
            multiplies by a small network of $n$, and `"f-scaled"` multiplies by $n$. None leaves
            the output as it is.
        attention_mechanism: `"across-relation"` for one softmax over all edges into a node, or
            `"within-relation"` for one softmax for each edge type.
        attention_mode: `"additive-self-attention"` for the score above, or
            `"multiplicative-self-attention"` for the product of its three terms, with no leaky
            ReLU.
        heads: The number of attention heads.
        dim: The number of attention weights that each head has for an edge. The additive mode
            allows only 1.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight. It needs `mod=None`.
        edge_dim: The width of the edge features, if there are any.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_type: Array | None = None,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...

class RGCNConv(BuiltInConvolution):
    r"""Graph convolution with a matrix for each edge type.

    Schlichtkrull et al. 2018, "Modeling Relational Data with Graph Convolutional Networks".

    $$
    x'_i = x_i W_{\text{root}} + \sum_r \left(\operatorname{aggr}_{j \in N_r(i)} x_j\right) W_r + b
    $$

    where $N_r(i)$ holds the sources of the edges of type $r$ into $i$.

    Call it with `x`, the edges, and `edge_type` of shape `[edges]`, in which -1 marks a padded
    edge. Without `edge_type`, the types are the values of a sparse matrix, such as `ops.to_adj_t`
    makes. It returns `[targets, out_channels]`. `x` is one of these:

    - features of shape `[nodes, in_channels]`;
    - ids of shape `[nodes]` below `in_channels`, which stand for one-hot rows;
    - None, for the ids 0, 1, 2 and so on;
    - a pair of those, for the sources and the targets.

    It also takes the shared keywords `decomposed_layers`, `flow` and `node_dim`, described in
    [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets.
        out_channels: The width of the output.
        num_relations: The number of edge types.
        num_bases: If given, each $W_r$ is a learnt combination of this many shared matrices.
        num_blocks: If given, each $W_r$ is block-diagonal with this many blocks.
        aggr: How to aggregate the messages of one edge type: `"mean"`, `"sum"`, `"max"` or `"min"`.
        root_weight: Whether to add $x_i W_{\text{root}}$.
        is_sorted: Accepted for PyG's sake. The types may come in any order, whatever it says.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Features, edge_index: Adj | Shard, edge_type: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, edge_index: Adj | Shard, edge_type: Array | None = None
    ) -> Array: ...

class ResGatedGraphConv(BuiltInConvolution):
    r"""Convolution with a gate on each edge and a residual connection.

    Bresson and Laurent 2017, "Residual Gated Graph ConvNets".

    $$
    x'_i = W_{\text{skip}} x_i + \sum_{j \to i} \operatorname{act}(W_k x_i + W_q x_j) \odot W_v x_j
      + b
    $$

    where $W_k$, $W_q$ and $W_v$ are affine maps.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        act: The activation of the gate: a name, a function or a module.
        edge_dim: The width of the edge features, which are concatenated to the inputs of $W_k$,
            $W_q$ and $W_v$.
        root_weight: Whether to add $W_{\text{skip}} x_i$. None leaves the term out but keeps its
            weights, as `DirGNNConv` needs.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Features, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Features, edge_index: Adj | Shard, edge_attr: Array | None = None
    ) -> Array: ...

class RotatE(SpecModule):
    r"""Embeds a knowledge graph with each relation as a rotation of complex vectors.

    Sun et al. 2019, "RotatE: Knowledge Graph Embedding by Relational Rotation in Complex Space".

    $$
    \operatorname{score}(h, r, t) = \gamma - \left\| e_h \odot \exp(i \theta_r) - e_t \right\|_2
    $$

    The norm is Euclidean, as in PyG. `rel_emb` holds the angles $\theta_r$, and `node_emb_im` the
    imaginary parts of the nodes.

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: The distance $\gamma$ at which a triplet is as likely to be true as false.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        sparse: bool = False,
    ) -> None: ...
    def forward(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def __call__(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def loss(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def random_sample(
        self, head_index: Array, rel_type: Array, tail_index: Array
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]: ...

class SAGEConv(BuiltInConvolution):
    r"""GraphSAGE's convolution: one linear map for a node, and another for its neighbours' mean.

    Hamilton, Ying and Leskovec 2017, "Inductive Representation Learning on Large Graphs".

    $$
    x'_i = W_r x_i + W_l \operatorname{aggr}_{j \to i} x_j + b
    $$

    Call it with `x` of shape `[nodes, in_channels]` and the edges. For a bipartite graph, `x` is a
    pair for the sources and the targets, and `size` may give their numbers. It returns
    `[targets, out_channels]`.

    As in PyG, the values of a sparse matrix weigh the $x_j$ in a `"mean"`, `"sum"`, `"max"` or
    `"min"`, but the values of a `SparseTensor` do not.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        normalize: Whether to scale each row of the output to length 1.
        root_weight: Whether to add $W_r x_i$. None leaves the term out but keeps its weights, as
            `DirGNNConv` needs.
        project: Whether each $x_j$ first goes through an affine map and a ReLU.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class SAGPooling(SpecModule):
    r"""Keeps the nodes that a convolution scores highest, and the edges between them.

    Lee, Lee and Kang 2019, "Self-Attention Graph Pooling".

    $$
    \begin{aligned}
    y_i &= f\left(\operatorname{GNN}(X, A)_i\right) \\
    x'_i &= y_i x_i
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr`,
    `batch`, and `attn`, which is scored in place of `x`. It returns
    `(x, edge_index, edge_attr, batch, perm, score)` for the new graph, where `perm` has the indices
    of the kept nodes, and `score` their $y_i$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        GNN: The class of the convolution, from `xgnn.layers` or a host. The default is `GraphConv`.
        min_score: If given, the scores are a softmax over each graph, and the nodes that score
            above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
        gnn_kwargs: Further options for `GNN`.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        batch: Array | None = None,
        attn: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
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
    ) -> Any: ...

class SGConv(BuiltInConvolution):
    r"""Simplified graph convolution: several hops of smoothing, then one linear map.

    Wu et al. 2019, "Simplifying Graph Convolutional Networks".

    $$
    X' = S^K X W^\top + b
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The number of hops.
        cached: Whether eager torch keeps $S$ between calls with the same tensors. It keeps $S^K X$
            too, if `x` needs no gradient.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class SSGConv(BuiltInConvolution):
    r"""Simple spectral graph convolution: the mean over several hops, then one linear map.

    Zhu and Koniusz 2021, "Simple Spectral Graph Convolution".

    $$
    \begin{aligned}
    H &= \alpha X + \frac{1 - \alpha}{K} \sum_{k=1}^{K} S^k X \\
    X' &= H W^\top + b
    \end{aligned}
    $$

    where $S = D^{-1/2} (A + I) D^{-1/2}$ is the normalised adjacency matrix of `GCNConv`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        alpha: The share $\alpha$ of the input in $H$.
        K: The number of hops.
        cached: Whether eager torch keeps $S$ between calls with the same tensors. It keeps $H$ too,
            if `x` needs no gradient.
        add_self_loops: Whether to add $I$ to $A$ before normalising.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class SchNet(SpecModule):
    r"""Predicts the energy of atomic structures, with filters that are functions of distance.

    Schütt et al. 2017, "SchNet: A continuous-filter convolutional neural network for modeling
    quantum interactions".

    Each atom starts from an embedding of its element, and each interaction block computes

    $$
    x'_i = x_i + g\left(\sum_{j \to i} W x_j \odot \operatorname{filter}(d_{ij}) \, f(d_{ij})\right)
    $$

    where $d_{ij}$ is the distance between two atoms, $f$ is a `CosineCutoff`, and $g$ is a small
    network. A last network gives each atom's energy, and `readout` reduces those over each
    structure.

    Call it with the atomic numbers `z` of shape `[atoms]`, `pos` of shape `[atoms, 3]`, and
    optionally `batch`. Under `jax.jit`, pass `batch_size` with `batch`. It returns
    `[structures, 1]`.

    It finds the neighbours with `ops.neighbor_list`, which gets the keywords `cell`, `pbc` and
    `capacity`. To reuse a neighbour list of your own, pass it as `edge_index` and `shifts`.

    Args:
        hidden_channels: The width of an atom's features.
        num_filters: The width of a filter.
        num_interactions: The number of interaction blocks.
        num_gaussians: The number of Gaussians that expand a distance.
        cutoff: The distance from which atoms do not interact.
        interaction_graph: A function of `(pos, batch)` that gives the edges and their lengths, in
            place of any neighbour list. It is for molecules, with no periodic cell.
        max_num_neighbors: If given, each atom of a molecule keeps only this many nearest
            neighbours. The energy then jumps where two neighbours change places, so the default
            keeps all. PyG keeps any 32.
        readout: `"add"` or `"mean"`, over the atoms of a structure.
        dipole: Whether to return the length of the dipole moment in place of the energy. It needs
            ASE, for the atomic masses.
        mean: A shift of each atom's energy. It must be given together with `std`.
        std: A factor for each atom's energy, which applies before the shift.
        atomref: An energy for each element, by atomic number, which is added to each atom and then
            trained. An element that it leaves out starts at 0.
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
    ) -> None: ...
    def forward(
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
    ) -> Array: ...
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
    ) -> Array: ...

class Sequential(SequentialModule):
    """Runs layers and functions in turn, and passes values between them by name.

    ```python
    Sequential("x, edge_index", [(GCNConv(16, 32), "x, edge_index -> x"), ops.relu])
    ```

    Call it with the arguments that `input_args` names. It returns the outputs of the last step.

    Args:
        input_args: The names of the call's arguments, such as `"x, edge_index"`. If `batch` is
            among them, a step gets it by naming it, as in `"x, edge_index, batch -> x"`. Otherwise
            a call may give `batch` and `batch_size` as keywords, which go to the norms in the
            steps.
        modules: The steps, as a list or as a dict by name. A step is a pair of a layer or a
            function and a description `"inputs -> outputs"`. A layer or a function alone takes and
            replaces the outputs of the step before.
    """

    def __init__(self, input_args: str, modules: Sequence[Any] | Mapping[str, Any]) -> None: ...
    def forward(self, *args: Any, **kwargs: Any) -> Any: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Set2Set(AggregationModule):
    r"""Reads each group several times by attention, with a query that an LSTM updates.

    Vinyals, Bengio and Kudlur 2016, "Order Matters: Sequence to sequence for sets".

    $$
    \begin{aligned}
    q_t &= \operatorname{LSTM}([q_{t-1}, r_{t-1}]) \\
    r_t &= \sum_i \operatorname{softmax}_i\left(\langle x_i, q_t \rangle\right) x_i \\
    y &= [q_T, r_T]
    \end{aligned}
    $$

    where $q_0$ and $r_0$ are zeros.

    Call it with `x` of shape `[rows, in_channels]` and the groups, like any `Aggregation`. The
    index need not be sorted. It returns `[groups, 2 * in_channels]`.

    Args:
        in_channels: The width of the rows.
        processing_steps: The number of steps $T$.
        num_layers: The number of stacked layers of the LSTM.
        bias: Whether the LSTM has biases.
        dropout: The probability that training drops a value between two layers of the LSTM.
    """

    def __init__(
        self,
        in_channels: int,
        processing_steps: int,
        *,
        num_layers: int = 1,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class SetTransformerAggregation(AggregationModule):
    r"""Pools each group with a set transformer.

    Lee et al. 2019, "Set Transformer: A Framework for Attention-based Permutation-Invariant Neural
    Networks"; Buterez et al. 2022, "Graph Neural Networks with Adaptive Readouts".

    $$
    Y = \operatorname{SAB}\left(\operatorname{PMA}_k\left(\operatorname{SAB}(X)\right)\right)
    $$

    In $\operatorname{SAB}$, the rows attend to each other. In $\operatorname{PMA}_k$, $k$ learnt
    seeds attend to the rows.

    Call it with `x` of shape `[rows, channels]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, num_seed_points * channels]`, or `[groups, channels]`
    with `concat=False`.

    Args:
        channels: The width of the rows, and of each seed's result.
        num_seed_points: The number of seeds $k$.
        num_encoder_blocks: The number of blocks of attention among the rows.
        num_decoder_blocks: The number of blocks of attention among the seeds.
        heads: The number of attention heads, which must divide `channels`.
        concat: Whether to concatenate the seeds' results. Otherwise they are averaged.
        layer_norm: Whether each block has layer norms.
        dropout: The probability that training drops an attention weight.
        max_num_elements: A bound on the size of a group, which the call may give instead. It
            changes no result, but without it the encoder scores every pair of rows under `jax.jit`.
            A larger group is an error, or gives NaN where compiled code cannot raise.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...

class SignedConv(BuiltInConvolution):
    r"""Convolution on a graph with positive and negative edges.

    Derr, Ma and Tang 2018, "Signed Graph Convolutional Network".

    The output is the concatenation $[p', n']$ of a positive and a negative half. Let $P$ take the
    mean over a node's positive neighbours, and $N$ the mean over its negative ones. A network's
    first layer computes

    $$
    \begin{aligned}
    p' &= W_1 P(x) + W_2 x + b_p \\
    n' &= W_3 N(x) + W_4 x + b_n
    \end{aligned}
    $$

    A later layer, whose input is $x = [p, n]$, computes

    $$
    \begin{aligned}
    p' &= W_1 [P(p), N(n)] + W_2 p + b_p \\
    n' &= W_3 [P(n), N(p)] + W_4 n + b_n
    \end{aligned}
    $$

    Call it with `x`, the positive edges and the negative edges. `x` is `[nodes, in_channels]` in
    the first layer, and `[nodes, 2 * in_channels]` in a later one. For a bipartite graph, `x` is a
    pair for the sources and the targets. It returns `[targets, 2 * out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of $x$ in the first layer, and of each of $p$ and $n$ in a later one.
            A width of -1 is taken from the first input.
        out_channels: The width of each of $p'$ and $n'$.
        first_aggr: Whether this is the network's first layer.
        bias: Whether to add $b_p$ and $b_n$.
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
    ) -> None: ...
    def forward(
        self, x: Features, pos_edge_index: Adj | Shard, neg_edge_index: Adj | Shard
    ) -> Array: ...
    def __call__(
        self, x: Features, pos_edge_index: Adj | Shard, neg_edge_index: Adj | Shard
    ) -> Array: ...

class SimpleConv(BuiltInConvolution):
    r"""Aggregates the neighbours' features, with no weights of its own.

    $$
    x'_i = \operatorname{aggr}_{j \to i} e_{ji} x_j
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources and
    the targets, and `size` may give their numbers. It returns a row for each target.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        combine_root: What to do with the node's own features. `"sum"` adds them to the result,
            `"cat"` concatenates them before it, `"self_loop"` sends them along one more edge of
            weight 1, and None leaves them out.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class SoftmaxAggregation(AggregationModule):
    r"""A softmax-weighted sum, which ranges from the mean to the maximum as $t$ grows.

    Li et al. 2020, "DeeperGCN: All You Need to Train Deeper GCNs".

    $$
    y = \sum_i \operatorname{softmax}_i(t x_i) \odot x_i
    $$

    Each feature has its own softmax.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        t: The inverse temperature, or its first value if it is trained.
        learn: Whether to train $t$.
        semi_grad: Whether to treat the softmax as a constant, which gets no gradient.
        channels: The number of values of $t$: 1, or the width of `x`. More than 1 needs
            `learn=True`.
    """

    def __init__(
        self, t: float = 1.0, learn: bool = False, semi_grad: bool = False, channels: int = 1
    ) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class SortAggregation(AggregationModule):
    r"""Sorts each group's rows by their last feature, and concatenates the top $k$.

    Zhang et al. 2018, "An End-to-End Deep Learning Architecture for Graph Classification".

    $$
    y = [x_{(1)}, \dots, x_{(k)}]
    $$

    where $x_{(1)}$ is the row with the largest last feature. Ties go to the earlier row, and NaN
    comes first. Zeros fill up a group of fewer than $k$ rows.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. The index
    need not be sorted. It returns `[groups, k * features]`. Every row takes part, so the call's
    `max_num_elements` has no effect.

    Args:
        k: The number of rows to keep.
    """

    def __init__(self, k: int) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        max_num_elements: int | None = None,
    ) -> Array: ...

class SplineConv(BuiltInConvolution):
    r"""Convolution whose kernel is a B-spline over each edge's pseudo-coordinates.

    Fey et al. 2018, "SplineCNN: Fast Geometric Deep Learning with Continuous B-Spline Kernels".

    $$
    x'_i = W x_i + \operatorname{aggr}_{j \to i} h(e_{ji})^\top x_j + b
    $$

    where $h$ is a B-spline whose control points are learnt matrices of shape
    `[in_channels, out_channels]`.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and `edge_attr` of shape
    `[edges, dim]`, with values from 0 to 1. For a bipartite graph, `x` is a pair for the sources
    and the targets, and `size` may give their numbers. It returns `[targets, out_channels]`.

    It also takes the shared keywords `aggr_kwargs`, `decomposed_layers`, `flow` and `node_dim`,
    described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of the output.
        dim: The number of pseudo-coordinates of an edge.
        kernel_size: The number of control points along each coordinate: one number, or a list.
        is_open_spline: Whether the spline is open along a coordinate: one value, or a list. A
            closed spline wraps round, as suits an angle.
        degree: The degree of the spline: 1, 2 or 3.
        aggr: How to aggregate the messages: a name such as `"max"`, a list of names, or an
            aggregation.
        root_weight: Whether to add $W x_i$.
        bias: Whether to add $b$.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class StdAggregation(AggregationModule):
    r"""The standard deviation of each feature in each group.

    $$
    y = \sqrt{\operatorname{mean}_i x_i^2 - \left(\operatorname{mean}_i x_i\right)^2}
    $$

    As in PyG, a variance of at most 1e-5 gives 0, which keeps the gradient finite.

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        semi_grad: Whether to treat the mean of the squares as a constant, which gets no gradient.
    """

    def __init__(self, semi_grad: bool = False) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class SumAggregation(AggregationModule):
    r"""The sum of each group.

    $$
    y = \sum_i x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class SuperGATConv(BuiltInConvolution):
    r"""Graph attention with a second loss, which trains the attention to predict the edges.

    Kim and Oh 2021, "How to Find Your Friendly Neighborhood: Graph Attention Design with
    Self-Supervision".

    With $z_i = W x_i$, each head of width $d$ computes one of two scores, and then the output:

    $$
    \begin{aligned}
    s^{\text{MX}}_{ij} &= \left(\langle a_l, z_j \rangle + \langle a_r, z_i \rangle\right)
      \sigma(\langle z_i, z_j \rangle) \\
    s^{\text{SD}}_{ij} &= \langle z_i, z_j \rangle / \sqrt{d} \\
    x'_i &= \sum_{j \to i} \operatorname{softmax}_j\left(\operatorname{LeakyReLU}(s_{ij})\right) z_j
      + b
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]` and the edges. It returns
    `[nodes, heads * out_channels]`, or `[nodes, out_channels]` with `concat=False`.

    The second loss trains $\langle z_i, z_j \rangle$ to tell edges from other pairs of nodes. In
    torch and NNX, add `get_attention_loss()` to your loss after a call. In any host, you can add
    `attention_loss(x, edge_index)` instead. Two optional arguments of the call are for that loss.
    `neg_edge_index`, of shape `[2, pairs]`, replaces the randomly drawn pairs. `batch` keeps the
    drawn pairs within their graphs and away from padded nodes.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        negative_slope: The slope of the leaky ReLU below 0.
        dropout: The probability that training drops an attention weight.
        add_self_loops: Whether to give each node one self-loop, in place of any that the edges
            hold.
        bias: Whether to add $b$.
        attention_type: Which score to use: `"MX"` or `"SD"`.
        neg_sample_ratio: How many other pairs the loss takes for each edge that it takes.
        edge_sample_ratio: The probability that the loss takes an edge.
        is_undirected: Accepted for PyG's sake. No drawn pair is an edge in either direction,
            whatever it says.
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
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj | Shard,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj | Shard,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
    ) -> Array: ...
    def get_attention(
        self,
        edge_index_i: Array,
        x_i: Array,
        x_j: Array,
        num_nodes: int | None,
        return_logits: bool = False,
    ) -> Array: ...
    def positive_sampling(self, edge_index: Array) -> Array: ...
    def negative_sampling(
        self, edge_index: Array, num_nodes: int, batch: Array | None = None
    ) -> Array: ...
    def get_attention_loss(self) -> Array: ...
    def attention_loss(
        self,
        x: Array,
        edge_index: Adj,
        neg_edge_index: Array | None = None,
        batch: Array | None = None,
    ) -> Array: ...

class TAGConv(BuiltInConvolution):
    r"""Topology adaptive convolution, with a linear map for each power of the adjacency matrix.

    Du et al. 2017, "Topology Adaptive Graph Convolutional Networks".

    $$
    X' = \sum_{k=0}^{K} S^k X W_k^\top + b
    $$

    where $S = D^{-1/2} A D^{-1/2}$ is the normalised adjacency matrix, with no self-loops added.

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_weight` of
    shape `[edges]`. It returns `[nodes, out_channels]`.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or -1 to take it from the first input.
        out_channels: The width of the output.
        K: The highest power.
        bias: Whether to add $b$.
        normalize: Whether to normalise. Otherwise $S$ is $A$ itself.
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
    ) -> None: ...
    def forward(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...
    def __call__(
        self, x: Array, edge_index: Adj | Shard, edge_weight: Array | None = None
    ) -> Array: ...

class TopKPooling(SpecModule):
    r"""Keeps the nodes that score highest along a learnt direction, and the edges between them.

    Gao and Ji 2019, "Graph U-Nets"; Knyazev, Taylor and Amer 2019, "Understanding Attention and
    Generalization in Graph Neural Networks".

    $$
    \begin{aligned}
    y_i &= f\left(\langle x_i, p \rangle / \|p\|\right) \\
    x'_i &= y_i x_i
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and optionally `edge_attr`,
    `batch`, and `attn`, which is scored in place of `x`. It returns
    `(x, edge_index, edge_attr, batch, perm, score)` for the new graph, where `perm` has the indices
    of the kept nodes, and `score` their $y_i$.

    Under `jax.jit`, pass `batch_size` with `batch`. With `capacity=(nodes, edges)`, the results are
    padded to those sizes, and one more result gives the sizes that were needed.

    Args:
        in_channels: The width of the input.
        ratio: The share of each graph's nodes to keep, as a float up to 1.0, or their number, as an
            integer.
        min_score: If given, $y$ is the softmax of $\langle x_i, p \rangle$ over each graph, and the
            nodes that score above this value are kept in place of a `ratio`.
        multiplier: A factor for the new features.
        nonlinearity: The function $f$, or its name.
    """

    def __init__(
        self,
        in_channels: int,
        ratio: float = 0.5,
        min_score: float | None = None,
        multiplier: float = 1.0,
        nonlinearity: str | Layer | Callable[..., object] | None = "tanh",
    ) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        edge_attr: Array | None = None,
        batch: Array | None = None,
        attn: Array | None = None,
        *,
        batch_size: int | None = None,
        capacity: tuple[int, int] | None = None,
    ) -> Any: ...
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
    ) -> Any: ...

class TransE(SpecModule):
    r"""Embeds a knowledge graph with each relation as a translation.

    Bordes et al. 2013, "Translating Embeddings for Modeling Multi-relational Data".

    $$
    \operatorname{score}(h, r, t) = -\left\| \frac{e_h}{\|e_h\|_p} + e_r - \frac{e_t}{\|e_t\|_p}
      \right\|_p
    $$

    Call it with `head_index`, `rel_type` and `tail_index`, each of shape `[triplets]`. It returns a
    score for each triplet, and has the methods of `KGEModel`.

    Args:
        num_nodes: The number of nodes.
        num_relations: The number of relations.
        hidden_channels: The width of an embedding.
        margin: By how much `loss` wants a triplet to score above its negative.
        p_norm: The order $p$ of the norms.
        sparse: Whether the embeddings get sparse gradients in torch, as in `Embedding`.
    """

    def __init__(
        self,
        num_nodes: int,
        num_relations: int,
        hidden_channels: int,
        margin: float = 1.0,
        p_norm: float = 1.0,
        sparse: bool = False,
    ) -> None: ...
    def forward(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def __call__(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def loss(self, head_index: Array, rel_type: Array, tail_index: Array) -> Array: ...
    def random_sample(
        self, head_index: Array, rel_type: Array, tail_index: Array
    ) -> tuple[Array, Array, Array]: ...
    def loader(
        self, head_index: Array, rel_type: Array, tail_index: Array, **kwargs: Any
    ) -> Loader[tuple[Array, Array, Array]]: ...
    def test(
        self,
        head_index: Array,
        rel_type: Array,
        tail_index: Array,
        batch_size: int,
        k: int = 10,
        log: bool = True,
    ) -> tuple[float, float, float]: ...

class TransformerConv(BuiltInConvolution):
    r"""Graph attention with the scaled dot product of a transformer.

    Shi et al. 2021, "Masked Label Prediction: Unified Message Passing Model for Semi-Supervised
    Classification".

    Each head of width $d$ computes

    $$
    \begin{aligned}
    \alpha_{ij} &= \operatorname{softmax}_j \left(\langle W_q x_i, W_k x_j + W_e e_{ji} \rangle /
      \sqrt{d}\right) \\
    m_i &= \sum_{j \to i} \alpha_{ij} (W_v x_j + W_e e_{ji}) \\
    x'_i &= W_{\text{skip}} x_i + m_i
    \end{aligned}
    $$

    Call it with `x` of shape `[nodes, in_channels]`, the edges, and, if the layer has an
    `edge_dim`, `edge_attr` of shape `[edges, edge_dim]`. For a bipartite graph, `x` is a pair for
    the sources and the targets. It returns `[targets, heads * out_channels]`, or
    `[targets, out_channels]` with `concat=False`.

    With `return_attention_weights=True` it returns `(output, (edge_index, weights))`, where the
    weights are `[edges, heads]`. That is slower, since it stores values for each edge.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].

    Args:
        in_channels: The width of the input, or a pair of widths for the sources and the targets. A
            width of -1 is taken from the first input.
        out_channels: The width of each head.
        heads: The number of attention heads.
        concat: Whether to concatenate the heads. Otherwise they are averaged.
        beta: Whether a learnt gate $g_i$ mixes the two terms, as
            $g_i W_{\text{skip}} x_i + (1 - g_i) m_i$.
        dropout: The probability that training drops an attention weight.
        edge_dim: The width of the edge features, which every call must then have.
        bias: Whether $W_q$, $W_k$, $W_v$ and $W_{\text{skip}}$ have biases.
        root_weight: Whether to add $W_{\text{skip}} x_i$. None leaves the term out but keeps the
            weights of the gate, as `DirGNNConv` needs.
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_attr: Array | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any: ...

class VGAE(VariationalModule):
    r"""A variational graph autoencoder, whose embeddings are drawn from learnt distributions.

    Kipf and Welling 2016, "Variational Graph Auto-Encoders".

    $$
    \begin{aligned}
    (\mu, \log s) &= \operatorname{encoder}(\dots) \\
    z_i &\sim \mathcal{N}(\mu_i, s_i^2)
    \end{aligned}
    $$

    Call it with the arguments of the encoder, and it returns `(mu, logstd)`, both
    `[nodes, channels]`. `encode` takes the same arguments and returns `z`. Train it on `recon_loss`
    plus `kl_loss` divided by the number of nodes.

    Args:
        encoder: A spec or a module that gives `(mu, logstd)`.
        decoder: Maps `(z, edge_index, sigmoid=True)` to the probability of each edge. The default
            is an `InnerProductDecoder`.
    """

    def __init__(
        self,
        encoder: Layer | Callable[..., object],
        decoder: Layer | Callable[..., object] | None = None,
    ) -> None: ...
    def forward(self, *args: object, **kwargs: object) -> Any: ...
    def __call__(self, *args: object, **kwargs: object) -> Any: ...
    def encode(self, *args: object, **kwargs: object) -> Array: ...
    def decode(self, *args: object, **kwargs: object) -> Array: ...
    def recon_loss(
        self,
        z: Array,
        pos_edge_index: Adj,
        neg_edge_index: Adj | None = None,
        *,
        batch: Array | None = None,
    ) -> Array: ...
    def test(self, z: Array, pos_edge_index: Adj, neg_edge_index: Adj) -> tuple[float, float]: ...
    def reparametrize(self, mu: Array, logstd: Array) -> Array: ...
    def kl_loss(
        self, mu: Array | None = None, logstd: Array | None = None, *, batch: Array | None = None
    ) -> Array: ...

class VarAggregation(AggregationModule):
    r"""The variance of each feature in each group.

    $$
    y = \operatorname{mean}_i x_i^2 - \left(\operatorname{mean}_i x_i\right)^2
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`.

    Args:
        semi_grad: Whether to treat the first term as a constant, which gets no gradient.
    """

    def __init__(self, semi_grad: bool = False) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class VariancePreservingAggregation(AggregationModule):
    r"""The sum of each group, scaled so that the variance does not grow with the group's size.

    Schneckenreiter et al. 2024, "GNN-VPA: A Variance-Preserving Aggregation Strategy for Graph
    Neural Networks".

    $$
    y = \frac{1}{\sqrt{n}} \sum_{i=1}^{n} x_i
    $$

    Call it with `x` of shape `[rows, features]` and the groups, like any `Aggregation`. It returns
    `[groups, features]`. An empty group gives 0.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        index: Array | Graph | None = None,
        ptr: Array | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Array: ...

class WLConv(SpecModule):
    r"""One round of Weisfeiler-Leman colour refinement.

    Weisfeiler and Leman 1968, "The Reduction of a Graph to Canonical Form and the Algebra Which
    Appears Therein".

    $$
    x'_i = \operatorname{colour}\left(x_i, \{\!\{ x_j : j \to i \}\!\}\right)
    $$

    Two nodes get the same new colour if they have the same colour and the same multiset of
    neighbours' colours. The new colours are 0, 1, 2 and so on, in the order in which they are first
    met.

    Call it with `x`, as integers of shape `[nodes]` or as one-hot rows, and the edges. It returns
    integers of shape `[nodes]`. A node with -1 in the keyword `batch` is padding, and gets -1.

    The module keeps the meaning of each colour in `hashmap` until `reset_parameters`, so colours
    agree across calls and graphs, and never collide. A pickle holds that table, but a checkpoint
    does not. The table grows with the values of the input, so a call cannot be traced or compiled,
    and takes no `Shard`.
    """

    def __init__(self) -> None: ...
    def forward(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: int | None = None,
    ) -> Array: ...
    def histogram(
        self,
        x: Array,
        batch: Array | None = None,
        norm: bool = False,
        *,
        batch_size: int | None = None,
    ) -> Array: ...

class WLConvContinuous(BuiltInConvolution):
    r"""Weisfeiler-Leman refinement for continuous features. It has no weights.

    Togninalli et al. 2019, "Wasserstein Weisfeiler-Lehman Graph Kernels".

    $$
    x'_i = \frac{1}{2} \left(x_i + \frac{\sum_{j \to i} e_{ji} x_j}{\sum_{j \to i} e_{ji}}\right)
    $$

    Call it with `x` of shape `[nodes, features]`, the edges, and optionally `edge_weight` of shape
    `[edges]`, which holds the $e_{ji}$. For a bipartite graph, `x` is a pair for the sources and
    the targets, and `size` may give their numbers. It returns `[targets, features]`. For the pair
    `(x_source, None)`, the output is the weighted mean alone.

    It also takes the shared keywords `aggr`, `aggr_kwargs`, `decomposed_layers`, `flow` and
    `node_dim`, described in [`Propagating`][xgnn.layers.conv.Propagating].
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
    ) -> None: ...
    def forward(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Features,
        edge_index: Adj | Shard,
        edge_weight: Array | None = None,
        size: tuple[int | None, int | None] | None = None,
    ) -> Array: ...

class XConv(SpecModule):
    r"""PointCNN's convolution, which learns to reorder and weigh each point's nearest neighbours.

    Li et al. 2018, "PointCNN: Convolution On X-Transformed Points".

    $$
    x'_i = \operatorname{conv}\left([\operatorname{mlp}_1(P_i), X_i]^\top
      \operatorname{mlp}_2(P_i)\right)
    $$

    The rows of $P_i$ are the offsets from point $i$ to its $K$ nearest points, nearest first and
    including $i$ itself. The rows of $X_i$ are those points' features. $\operatorname{mlp}_1$ maps
    each offset, $\operatorname{mlp}_2$ turns all the offsets into one $K \times K$ matrix, and
    $\operatorname{conv}$ is a depthwise convolution followed by a linear map.

    Call it with `x` of shape `[nodes, in_channels]`, or None if `in_channels` is 0; then `pos` of
    shape `[nodes, dim]`; and optionally `batch`. It returns `[nodes, out_channels]`. In a graph
    with too few points, $i$ itself stands in for the missing neighbours.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        dim: The number of axes of a position.
        kernel_size: The number of neighbours $K$.
        hidden_channels: The width that $\operatorname{mlp}_1$ gives. The default is a quarter of
            `in_channels`.
        dilation: The step through the nearest points. For example, 2 takes the first, the third,
            and so on.
        bias: Whether the last linear map has a bias.
        num_workers: Accepted for PyG's sake. It has no effect.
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
    ) -> None: ...
    def forward(
        self,
        x: Array | None,
        pos: Array,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...
    def __call__(
        self,
        x: Array | None,
        pos: Array,
        batch: Array | None = None,
        *,
        batch_size: int | None = None,
    ) -> Array: ...
