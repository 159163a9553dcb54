"""Normalisations of node features. Padded nodes are in no statistic."""

from collections.abc import Mapping
from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array, Size
from xgnn.core.frameworks import namespace
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, widen
from xgnn.core.options import check_choice, check_count, check_probability, plain_name
from xgnn.layers.activations import Identity
from xgnn.layers.inputs import dense, single
from xgnn.ops.batches import checked_batch, members
from xgnn.ops.reductions import in_degree
from xgnn.spec import Buffer, Constant, Layer, Parameter
from xgnn.spec.modules import copy_of


def _check(layer: Any) -> None:
    check_count("in_channels", layer.in_channels)
    if getattr(layer, "momentum", None) is not None:
        check_probability("momentum", layer.momentum)
    if getattr(layer, "device", None) is not None:
        raise NotImplementedError("device is not supported; move the module with .to(device)")


def _affine(channels: int, wanted: bool = True) -> dict[str, Any]:
    return {
        "weight": Parameter((channels,), Constant(1)) if wanted else None,
        "bias": Parameter((channels,), Constant(0)) if wanted else None,
    }


def _running(channels: int, wanted: bool) -> dict[str, Any]:
    return {
        "running_mean": Buffer((channels,), 0.0) if wanted else None,
        "running_var": Buffer((channels,), 1.0) if wanted else None,
        "num_batches_tracked": Buffer((), 0, "int64") if wanted else None,
    }


def _read(layer: Any, x: Array, batch: Array) -> tuple[Namespace, Array]:
    """`x` in at least float32, with zeros for padding."""
    any_shape = batch is None and getattr(layer, "mode", None) == "node"
    x = dense(x if any_shape else single(layer, x), getattr(layer, "in_channels", -1))
    xp, _ = namespace(x=x, batch=batch)
    if batch is not None:
        x = xp.where(checked_batch(xp, x, batch)[:, None] < 0, 0, x)
    return xp, widen(xp, x)


def _finish(xp: Namespace, m: Any, out: Array, x: Array) -> Array:
    out = out if m.weight is None else out * m.weight + m.bias
    return xp.cast(out, x.dtype) if "float" in xp.dtype_name(x) else out


def _graph_mean(graphs: Graph, x: Array) -> Array:
    """For each node, the mean over its graph."""
    return ops.gather_dst(graphs, ops.aggregate(graphs, x, "mean"))


def _track(xp: Namespace, m: Any, rate: Any, valid: Array, mean: Array, variance: Array) -> None:
    for name, new in (("running_mean", mean), ("running_var", variance)):
        old = getattr(m, name)
        m.store_buffer(name, xp.where(valid, old + rate * (new - old), old))


class BatchNorm1d(Layer):
    """`BatchNorm`, with its weights under the names that `torch.nn.BatchNorm1d` gives them."""

    takes_batch = True

    in_channels: int
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    allow_single_element: bool = False

    def parts(self) -> dict[str, Any]:
        width = self.in_channels
        return _affine(width, self.affine) | _running(width, self.track_running_stats)

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        xp, wide = _read(self, x, batch)
        if self.track_running_stats and not m.training:
            return _finish(xp, m, (wide - m.running_mean) / xp.sqrt(m.running_var + self.eps), x)
        rows = xp.shape(wide)[0]
        if type(rows) is int and rows == 1 and not self.allow_single_element:
            raise ValueError("BatchNorm needs more than one row in training, but x has one")

        live = xp.full(wide, (wide.shape[0],), True, "bool") if batch is None else batch >= 0
        count = xp.cast(live.sum(), wide.dtype)
        enough = count > 1
        mean = wide.sum(0) / xp.where(enough, count, 1)
        centred = wide - mean
        deviations = centred if batch is None else xp.where(live[:, None], centred, 0)
        squares = (deviations * deviations).sum(0)
        variance = squares / xp.where(enough, count, 1)
        if self.allow_single_element:
            centred = xp.where(enough, centred, wide - m.running_mean)
            variance = xp.where(enough, variance, m.running_var)
        if self.track_running_stats:
            m.store_buffer("num_batches_tracked", m.num_batches_tracked + enough)
            rate = 1 / m.num_batches_tracked if self.momentum is None else self.momentum
            _track(xp, m, rate, enough, mean, squares / (count - 1))
        return _finish(xp, m, centred / xp.sqrt(variance + self.eps), x)


class BatchNorm(Layer):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, for each channel over all nodes.

    Ioffe and Szegedy 2015, "Batch Normalization".

    Called with x [nodes, in_channels], and optionally batch [nodes], in which -1 marks padded
    nodes. Those are in no statistic.

    Args:
        in_channels: the width of the input.
        eps: what is added to the variance.
        momentum: a batch's share in the running statistics; None averages all batches.
        affine: whether there are a weight and a bias.
        track_running_stats: whether evaluation uses running statistics, not those of its input.
        allow_single_element: whether one node in training uses the running statistics too.
        device: not supported.
    """

    takes_batch = True

    in_channels: int
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    allow_single_element: bool = False
    device: None = None

    def __post_init__(self) -> None:
        _check(self)
        if self.allow_single_element and not self.track_running_stats:
            raise ValueError("allow_single_element=True needs track_running_stats=True")

    def parts(self) -> dict[str, Any]:
        options = self.affine, self.track_running_stats, self.allow_single_element
        return {"module": BatchNorm1d(self.in_channels, self.eps, self.momentum, *options)}

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        return m.module(x, batch)


class LayerNorm(Layer):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, over all channels.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    Called with x [nodes, in_channels], and optionally batch [nodes], which gives each node's graph
    or -1 for padding. Under `jax.jit`, a batch needs batch_size.

    Args:
        in_channels: the width of the input.
        eps: what is added to the variance.
        affine: whether there are a weight and a bias.
        mode: whether the statistics are over each "graph" or each "node".
        device: not supported.
    """

    takes_batch = True

    in_channels: int
    eps: float = 1e-5
    affine: bool = True
    mode: str = "graph"
    device: None = None

    def __post_init__(self) -> None:
        _check(self)
        check_choice("mode", self.mode, ("graph", "node"))

    def parts(self) -> dict[str, Any]:
        return _affine(self.in_channels, self.affine)

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        xp, wide = _read(self, x, batch)
        graphs = None if self.mode == "node" else members(xp, wide, batch, batch_size, "batch_size")

        def mean(values: Array) -> Array:
            rows = values.mean(-1)[..., None]
            return rows if graphs is None else _graph_mean(graphs, rows)

        centred = wide - mean(wide)
        variance = mean(centred * centred)
        return _finish(xp, m, centred / xp.sqrt(variance + self.eps), x)


class GraphNorm(Layer):
    """x' = weight c / sqrt(E[c^2] + eps) + bias, with c = x - mean_scale E[x], over each graph.

    Cai et al. 2021, "GraphNorm: A Principled Approach to Accelerating Graph Neural Network
    Training". Called as `LayerNorm` is.
    """

    takes_batch = True

    in_channels: int
    eps: float = 1e-5
    device: None = None

    def __post_init__(self) -> None:
        _check(self)

    def parts(self) -> dict[str, Any]:
        scale = Parameter((self.in_channels,), Constant(1))
        return _affine(self.in_channels) | {"mean_scale": scale}

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        xp, wide = _read(self, x, batch)
        graphs = members(xp, wide, batch, batch_size, "batch_size")
        centred = wide - m.mean_scale * _graph_mean(graphs, wide)
        return _finish(xp, m, centred / xp.sqrt(_graph_mean(graphs, centred**2) + self.eps), x)


class InstanceNorm(Layer):
    """x' = weight (x - E[x]) / sqrt(Var[x] + eps) + bias, for each channel over each graph.

    Ulyanov, Vedaldi and Lempitsky 2016, "Instance Normalization". Called as `LayerNorm` is, and has
    the options of `BatchNorm`. The running statistics average the graphs that have nodes.
    """

    takes_batch = True

    in_channels: int
    eps: float = 1e-5
    momentum: float = 0.1
    affine: bool = False
    track_running_stats: bool = False
    device: None = None

    def __post_init__(self) -> None:
        _check(self)

    def parts(self) -> dict[str, Any]:
        width = self.in_channels
        return _affine(width, self.affine) | _running(width, self.track_running_stats)

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        xp, wide = _read(self, x, batch)
        if self.track_running_stats and not m.training:
            return _finish(xp, m, (wide - m.running_mean) / xp.sqrt(m.running_var + self.eps), x)
        graphs = members(xp, wide, batch, batch_size, "batch_size")
        mean = ops.aggregate(graphs, wide, "mean")
        centred = wide - ops.gather_dst(graphs, mean)
        variance = ops.aggregate(graphs, centred * centred, "mean")
        if self.track_running_stats:
            sizes = xp.cast(in_degree(graphs), wide.dtype)[:, None]
            unbiased = variance * sizes / xp.where(sizes > 1, sizes - 1, 1)
            count = (sizes > 0).sum()
            _track(xp, m, self.momentum, count > 0, mean.sum(0) / count, unbiased.sum(0) / count)
        return _finish(xp, m, centred / xp.sqrt(ops.gather_dst(graphs, variance) + self.eps), x)


class PairNorm(Layer):
    """x' = scale c / sqrt(eps + E[|c|^2]), with c = x - E[x], over each graph.

    Zhao and Akoglu 2020, "PairNorm: Tackling Oversmoothing in GNNs". Called as `LayerNorm` is. With
    `scale_individually`, each node is divided by its own eps + |c| instead.
    """

    takes_batch = True

    scale: float = 1.0
    scale_individually: bool = False
    eps: float = 1e-5

    def parts(self) -> dict[str, Any]:
        return _affine(0, False)

    def forward(self, m: Any, x: Array, batch: Array = None, batch_size: Size = None) -> Array:
        xp, wide = _read(self, x, batch)
        graphs = members(xp, wide, batch, batch_size, "batch_size")
        centred = wide - _graph_mean(graphs, wide)
        if self.scale_individually:
            length = self.eps + ops.norm(centred)
        else:
            length = xp.sqrt(self.eps + _graph_mean(graphs, (centred * centred).sum(-1)))
        return _finish(xp, m, self.scale * centred / length[:, None], x)


_NORMS: dict[str, Any] = {
    "batch": BatchNorm,
    "layer": LayerNorm,
    "graph": GraphNorm,
    "instance": InstanceNorm,
    "pair": PairNorm,
}


def normalisation(norm: Any, channels: int, norm_kwargs: Mapping[str, Any] | None) -> Any:
    """A new part for a `norm` option: a name, None, or a layer to copy."""
    if not isinstance(norm, str):
        if norm_kwargs and norm is not None:
            raise TypeError("norm_kwargs needs a norm that is given by its name")
        return Identity() if norm is None else copy_of(norm)
    name = plain_name(norm, "norm")
    check_choice("norm", name, _NORMS)
    return _NORMS[name](*[channels] * (name != "pair"), **norm_kwargs or {})
