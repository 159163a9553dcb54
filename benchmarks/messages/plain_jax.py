"""The peer in JAX: each layer in plain indexing and `jax.ops`, on the weights of its Flax twin."""

from collections.abc import Callable, Mapping

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import relu, sigmoid, silu, softplus, standardize
from jax.ops import segment_max, segment_min, segment_sum

from benchmarks.messages.flax_layers import gaussians, shifted_softplus

Weights = Mapping[str, Array]  # by their paths, such as "net.first.kernel"


def linear(w: Weights, name: str, x: Array) -> Array:
    """Flax stores a kernel [in, out], and xgnn a weight [out, in]."""
    out = x @ (w[f"{name}.kernel"] if f"{name}.kernel" in w else w[f"{name}.weight"].T)
    return out + w[f"{name}.bias"] if f"{name}.bias" in w else out


def network(w: Weights, name: str, activation: Callable[[Array], Array], *parts: Array) -> Array:
    hidden = linear(w, f"{name}.first", jnp.concat(parts, axis=-1))
    return linear(w, f"{name}.second", activation(hidden))


def egnn(w: Weights, x: Array, edge_index: Array, pos: Array) -> Array:
    j, i = edge_index
    squared_distance = ((pos[i] - pos[j]) ** 2).sum(axis=-1, keepdims=True)
    return segment_sum(silu(network(w, "net", silu, x[i], x[j], squared_distance)), i, len(x))


def meshgraphnet(w: Weights, x: Array, edge_index: Array, edge_attr: Array) -> Array:
    j, i = edge_index
    change = standardize(network(w, "net", relu, edge_attr, x[i], x[j]), axis=-1, epsilon=1e-5)
    return segment_sum(edge_attr + change * w["norm.scale"] + w["norm.bias"], i, len(x))


def schnet(w: Weights, x: Array, edge_index: Array, pos: Array) -> Array:
    j, i = edge_index
    basis = gaussians(jnp.linalg.norm(pos[i] - pos[j], axis=-1, keepdims=True))
    return segment_sum(x[j] * network(w, "net", shifted_softplus, basis), i, len(x))


def gine(w: Weights, x: Array, edge_index: Array, edge_attr: Array) -> Array:
    j, i = edge_index
    return network(w, "nn", relu, x + segment_sum(relu(x[j] + edge_attr), i, len(x)))


def resgated(w: Weights, x: Array, edge_index: Array) -> Array:
    j, i = edge_index
    key, query, value = (linear(w, f"lin_{name}", x) for name in ("key", "query", "value"))
    gated = segment_sum(sigmoid(key[i] + query[j]) * value[j], i, len(x))
    return gated + linear(w, "lin_skip", x) + w["bias"]


def edgeconv(w: Weights, x: Array, edge_index: Array) -> Array:
    j, i = edge_index
    x_i = x[i]
    return segment_max(network(w, "nn", relu, x_i, x[j] - x_i), i, len(x))


def cg(w: Weights, x: Array, edge_index: Array, edge_attr: Array) -> Array:
    j, i = edge_index
    z = jnp.concat([x[i], x[j], edge_attr], axis=-1)
    messages = sigmoid(linear(w, "lin_f", z)) * softplus(linear(w, "lin_s", z))
    return x + segment_sum(messages, i, len(x))


def pna(w: Weights, x: Array, edge_index: Array) -> Array:
    (j, i), size = edge_index, len(x)
    messages = linear(w, "pre_nns.0.0", jnp.concat([x[i], x[j]], axis=-1))
    degree = segment_sum(jnp.ones((len(i), 1), x.dtype), i, size)
    mean = segment_sum(messages, i, size) / degree
    variance = segment_sum(messages**2, i, size) / degree - mean**2
    std = jnp.where(variance > 1e-5, jnp.sqrt(jnp.maximum(variance, 1e-5)), 0)
    extremes = segment_min(messages, i, size), segment_max(messages, i, size)
    out = jnp.concat([mean, *extremes, std], axis=-1)
    scale = jnp.log1p(degree) / jnp.log1p(degree).mean()
    joined = jnp.concat([x, out, out * scale, out / scale], axis=-1)
    return linear(w, "lin", linear(w, "post_nns.0.0", joined))


def gen(w: Weights, x: Array, edge_index: Array, edge_attr: Array) -> Array:
    (j, i), size = edge_index, len(x)
    messages = relu(x[j] + edge_attr) + 1e-7
    powers = jnp.exp(messages - segment_max(jax.lax.stop_gradient(messages), i, size)[i])
    out = x + segment_sum(powers * messages, i, size) / segment_sum(powers, i, size)
    hidden = standardize(linear(w, "mlp.0", out), axis=0, epsilon=1e-5)
    return linear(w, "mlp.4", relu(hidden * w["mlp.1.weight"] + w["mlp.1.bias"]))


FORMULAS: dict[str, Callable[..., Array]] = {
    "egnn": egnn,
    "meshgraphnet": meshgraphnet,
    "schnet": schnet,
    "forces": schnet,
    "gine": gine,
    "resgated": resgated,
    "edgeconv": edgeconv,
    "cg": cg,
    "pna": pna,
    "gen": gen,
}
