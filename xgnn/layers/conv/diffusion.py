"""Convolutions that apply a normalised adjacency matrix, often several times."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import converted, namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import FLOATS, Namespace, widen
from xgnn.core.options import check_choice, check_count, check_counts, check_probability
from xgnn.layers.activations import activation
from xgnn.layers.basic import Dropout, Linear, is_matrix
from xgnn.layers.conv.linear import adjacency
from xgnn.layers.conv.projection import bias_part, plus, project
from xgnn.layers.inputs import dense, edge_weights, single, width_of
from xgnn.ops.batches import checked_batch, members
from xgnn.ops.checks import check_rows
from xgnn.ops.dense import lookup
from xgnn.ops.gcn import check_square, inverse_root, weighted_degree, weighted_sum
from xgnn.spec import Constant, Layer, Parameter, glorot


def _polynomial(
    lins: Sequence[Any], x: Array, matrix: Callable[[Array], Array], chebyshev: bool
) -> Array:
    """sum_k lins[k](T_k x), where T_k is the k-th power or Chebyshev polynomial of the matrix."""

    def step(degree: int, latest: Array, earlier: Array) -> Array:
        out = 2 * matrix(latest) if chebyshev and degree > 0 else matrix(latest)
        return out - earlier if chebyshev and earlier is not None else out

    xp, earlier = namespace(x=x)[0], None
    if all([is_matrix(lin) for lin in lins]) and (  # noqa: C419
        xp.is_sparse(x) or lins[0].spec.out_channels < lins[0].spec.in_channels
    ):
        out = lins[-1](x)  # Clenshaw's recurrence, which runs at the narrower width
        for degree in reversed(range(len(lins) - 1)):
            out, earlier = lins[degree](x) + step(degree, out, earlier), out
        return out
    x = dense(x)
    out = lins[0](x)
    for degree in range(len(lins) - 1):
        x, earlier = step(degree, x, earlier), x
        out = out + lins[degree + 1](x)
    return out


class LGConv(Layer):
    """X' = S X, with no self-loops; without `normalize`, A X.

    He et al. 2020, "LightGCN". S is D^-1/2 A D^-1/2. Called as `GCNConv` is.
    """

    normalize: bool = True

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        x = dense(single(self, x))
        return adjacency(x, edge_index, edge_weight, self.normalize, False)(x)


class SGConv(Layer):
    """X' = S^K X W^T + b.

    Wu et al. 2019, "Simplifying Graph Convolutional Networks". S is the matrix of `GCNConv`, whose
    call and options this shares. `cached` keeps S^K X too, if X needs no gradient.
    """

    in_channels: int
    out_channels: int
    K: int = 1
    cached: bool = False
    add_self_loops: bool = True
    bias: bool = True

    def __post_init__(self) -> None:
        self.parts()
        check_count("K", self.K)

    def parts(self) -> dict[str, Any]:
        return {"lin": Linear(self.in_channels, self.out_channels, self.bias)}

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        x = single(self, x)
        matrix = adjacency(x, edge_index, edge_weight, True, self.add_self_loops, self.cached)

        def power(x: Array) -> Array:
            for _ in range(self.K):
                x = matrix(x)
            return x

        xp, _ = namespace(x=x)
        if not self.cached or xp.is_sparse(x):
            return project(m.lin, x, power)
        label = "SGConv", self.K, matrix.loops
        sources = *matrix.graph.by_target[1:], matrix.weight, x
        return m.lin(xp.remembered(sources, label, lambda: power(dense(x))))


class TAGConv(Layer):
    """X' = sum_{k=0..K} S^k X W_k^T + b, with no self-loops; without `normalize`, A for S.

    Du et al. 2017, "Topology Adaptive Graph Convolutional Networks". S is D^-1/2 A D^-1/2. Called
    as `GCNConv` is.
    """

    in_channels: int
    out_channels: int
    K: int = 3
    bias: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_count("K", self.K)
        self.parts()

    def parts(self) -> dict[str, Any]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lins": [Linear(self.in_channels, self.out_channels, False)] * (self.K + 1),
        }

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        matrix = adjacency(single(self, x), edge_index, edge_weight, self.normalize, False)
        return plus(_polynomial(m.lins, x, matrix, False), m.bias)


def _inverse(xp: Namespace, x: Array) -> Array:
    """1 / x, or 0 for 0."""
    return xp.where(x == 0, 0, 1 / xp.where(x == 0, 1, x))


def _largest_entry(
    xp: Namespace, graph: Graph, weight: Array, diagonal: Array, batch: Array, batch_size: Size
) -> Array:
    """For each node, the largest entry in the matrix of its own graph."""
    graphs = members(xp, diagonal, batch, batch_size, "batch_size")
    in_row = xp.stack([ops.aggregate(graph, weight, "max"), diagonal], 1)
    return ops.gather_dst(graphs, ops.aggregate(graphs, xp.amax(in_row, 1), "max"))


def _for_each_node(xp: Namespace, lambda_max: Any, batch: Array, like: Array) -> Array:
    if isinstance(lambda_max, (int, float)):
        return xp.full(like, like.shape, lambda_max, like.dtype)
    lambda_max = xp.cast(converted(xp, "lambda_max", lambda_max, like), like.dtype).reshape(-1)
    if not xp.differ(xp.shape(lambda_max)[0], 1):
        return xp.broadcast_to(lambda_max, like.shape)
    if batch is None:
        raise ValueError("lambda_max has a value for each graph, which needs batch")
    return lookup(lambda_max, checked_batch(xp, like, batch), "batch")


class ChebConv(Layer):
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

    takes_batch = True

    in_channels: int
    out_channels: int
    K: int
    normalization: str | None = "sym"
    bias: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "K")
        check_choice("normalization", self.normalization, ("sym", "rw", None))
        self.parts()

    def parts(self) -> dict[str, Any]:
        return {
            "bias": bias_part(self.out_channels, self.bias),
            "lins": [Linear(self.in_channels, self.out_channels, False, "glorot")] * self.K,
        }

    def _laplacian(
        self, xp: Namespace, graph: Graph, weight: Array, like: Array
    ) -> tuple[Array, Array]:
        """Its entries on the edges, and its diagonal, in the dtype of `like`."""
        given = 1 if weight is None else xp.cast(edge_weights(weight), like.dtype)
        is_loop = graph.by_source.index == graph.by_target.index  # or padded
        entries = xp.cast(xp.where(is_loop, 0, given), like.dtype)
        reverse = Graph(graph.by_target, graph.by_source)
        if self.normalization is None or weight is None:
            degree = ops.aggregate(reverse, entries)
        else:
            degree = weighted_degree(xp, reverse, entries, signed=self.normalization == "rw")
        if self.normalization is None:
            return -entries, degree
        ones = xp.full(degree, degree.shape, 1, degree.dtype)
        if self.normalization == "rw":
            return -entries * ops.gather_src(graph, _inverse(xp, degree)), ones
        scale = inverse_root(xp, degree)
        return -ops.gather_src(graph, scale) * entries * ops.gather_dst(graph, scale), ones

    def forward(
        self,
        m: Any,
        x: Array,
        edge_index: Any,
        edge_weight: Array = None,
        batch: Array = None,
        lambda_max: Any = None,
        *,
        batch_size: Size = None,
    ) -> Array:
        graph, weight = ops.as_graph(edge_index, single(self, x), edge_weight)
        xp, like = namespace(x=x, graph=graph)
        check_square(xp, graph, "a Laplacian")
        dtype = x.dtype if xp.dtype_name(x) in FLOATS else xp.default_float()
        weight, diagonal = self._laplacian(
            xp, graph, weight, widen(xp, xp.full(like, (), 0, dtype))
        )
        if lambda_max is None and self.normalization is None:
            lambda_max = 2 * _largest_entry(xp, graph, weight, diagonal, batch, batch_size)
        else:
            lambda_max = _for_each_node(
                xp, 2 if lambda_max is None else lambda_max, batch, diagonal
            )
        scale = 2 * _inverse(xp, lambda_max)
        weight, diagonal = weight * ops.gather_src(graph, scale), diagonal * scale - 1

        def matrix(x: Array) -> Array:
            return weighted_sum(graph, x, weight, diagonal)

        return plus(_polynomial(m.lins, x, matrix, True), m.bias)


class APPNP(Layer):
    """Repeats X' = (1 - alpha) S X' + alpha X, K times from X' = X.

    Gasteiger, Bojchevski and Günnemann 2019, "Predict then Propagate: Graph Neural Networks meet
    Personalized PageRank". S is the matrix of `GCNConv`, whose call and options this shares. In
    training, each step drops the entries of S with probability `dropout`.
    """

    K: int
    alpha: float
    dropout: float = 0.0
    cached: bool = False
    add_self_loops: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_count("K", self.K)
        check_probability("dropout", self.dropout)

    def parts(self) -> dict[str, Any]:
        return {"drop": Dropout(self.dropout)}

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        out = x = dense(single(self, x))
        options = self.normalize, self.add_self_loops, self.cached
        matrix = adjacency(x, edge_index, edge_weight, *options)
        for _ in range(self.K):
            if self.dropout > 0 and m.training:
                weight, diagonal = matrix.entries(x)
                if weight is None:
                    weight = namespace(x=x)[0].full(x, (matrix.graph.num_edges,), 1, x.dtype)
                diagonal = None if diagonal is None else m.drop(diagonal)
                out = weighted_sum(matrix.graph, out, m.drop(weight), diagonal)
            else:
                out = matrix(out)
            out = (1 - self.alpha) * out + self.alpha * x
        return out


class GCN2Conv(Layer):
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

    channels: int
    alpha: float
    theta: float | None = None
    layer: int | None = None
    shared_weights: bool = True
    cached: bool = False
    add_self_loops: bool = True
    normalize: bool = True

    def __post_init__(self) -> None:
        check_counts(self, "channels", "layer")
        if (self.theta is None) != (self.layer is None):
            raise ValueError("theta and layer must be given together")

    def parts(self) -> dict[str, Any]:
        weight = Parameter((self.channels,) * 2, glorot(self.channels, self.channels))
        return {"weight1": weight, "weight2": None if self.shared_weights else weight}

    def forward(
        self, m: Any, x: Array, x_0: Array, edge_index: Any, edge_weight: Array = None
    ) -> Array:
        x, x_0 = dense(single(self, x), self.channels), dense(x_0, self.channels, "x_0")
        options = self.normalize, self.add_self_loops, self.cached
        matrix = adjacency(x, edge_index, edge_weight, *options)
        x, x_0 = (1 - self.alpha) * matrix(x), self.alpha * x_0[: x.shape[0]]
        check_rows(namespace(x=x)[0], "x_0", x_0, matrix.graph, "targets")
        beta = 1 if self.theta is None or not self.layer else math.log(self.theta / self.layer + 1)
        mapped = (x + x_0) @ m.weight1 if m.weight2 is None else x @ m.weight1 + x_0 @ m.weight2
        return (1 - beta) * (x + x_0) + beta * mapped


class ARMAConv(Layer):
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

    in_channels: int
    out_channels: int
    num_stacks: int = 1
    num_layers: int = 1
    shared_weights: bool = False
    act: Any = "relu"
    dropout: float = 0.0
    bias: bool = True

    def __post_init__(self) -> None:
        check_count("in_channels", self.in_channels, -1)
        check_counts(self, "out_channels", "num_stacks", "num_layers")
        self.parts()

    def parts(self) -> dict[str, Any]:
        steps, stacks = 1 if self.shared_weights else self.num_layers, self.num_stacks
        first, out = (stacks, self.in_channels, self.out_channels), self.out_channels
        return {
            "weight": Parameter((max(1, steps - 1), stacks, out, out), glorot(out, out)),
            "init_weight": Parameter(first, glorot(self.in_channels, out)),
            "root_weight": Parameter((steps, *first), glorot(self.in_channels, out)),
            "bias": Parameter((steps, stacks, 1, out), Constant(0)) if self.bias else None,
            "act": activation(self.act),
            "drop": Dropout(self.dropout),
        }

    def forward(self, m: Any, x: Array, edge_index: Any, edge_weight: Array = None) -> Array:
        matrix = adjacency(single(self, x), edge_index, edge_weight, True, False)
        xp, _ = namespace(x=x)
        if self.in_channels == -1:
            m.resolve_width(width_of(x))

        def stacked(x: Array, weight: Array) -> Array:
            rows = xp.moveaxis(weight, 2, 1).reshape(self.num_stacks * self.out_channels, -1)
            return ops.linear(x, rows).reshape(x.shape[0], self.num_stacks, self.out_channels)

        out = stacked(x, m.init_weight)
        for step in range(self.num_layers):
            own = 0 if self.shared_weights else step
            if step > 0:
                out = xp.einsum("nki,kio->nko", out, m.weight[max(own - 1, 0)])
            out = matrix(out) + stacked(m.drop(x), m.root_weight[own])
            out = m.act(out if m.bias is None else out + m.bias[own, :, 0])
        return out.mean(1)
