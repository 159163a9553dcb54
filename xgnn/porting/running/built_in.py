"""The rule for a convolution that xgnn has, which runs that layer's own formula."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from jax import Array

from xgnn.counterparts import WHOLE
from xgnn.porting.running.graphs import check_ends
from xgnn.porting.running.padded import Padded, resized
from xgnn.porting.running.state import Site
from xgnn.spec import Layer, Parameter, Random
from xgnn.spec.jax_host import Live, LiveRandom


def _has_no_state(*_: object) -> NoReturn:
    raise AssertionError("these layers have no buffers, and know their widths")


def live(
    spec: Layer, weights: Mapping[str, Any], next_key: Callable[[], Array] | None, path: str = ""
) -> Live:
    """The layer's `m` on these weights. It is in training mode if `next_key` is given."""

    def part(name: str, declared: object) -> object:
        if isinstance(declared, Layer):
            return live(declared, weights, next_key, f"{path}{name}.")
        if isinstance(declared, Random):
            return next_key and LiveRandom(next_key)
        return weights[path + name] if isinstance(declared, Parameter) else None

    parts = {name: part(name, declared) for name, declared in spec.all_parts().items()}
    return Live(spec, parts, next_key is not None, _has_no_state, _has_no_state, None)


def convolution(
    at: Site,
    layer: str,
    options: dict[str, Any],
    training: bool,
    weights: dict[str, Padded],
    x: Padded | tuple[Padded, Padded],
    edge_index: Padded,
    values: Padded | None,
) -> Array:
    """Runs the built-in layer `layer`. `values` are the edges' weights or features."""
    spec = WHOLE[layer](**options)
    arrays = {name: weight.array for name, weight in weights.items()}
    call = live(spec, arrays, at.state.next_key if training else None)
    nodes = x.array if isinstance(x, Padded) else (x[0].array, x[1].array)
    more = [] if values is None else [resized(values.array, 0, edge_index.array.shape[1])]
    edges = edge_index.filled([1], -1)
    for ends, rows in zip(edges, (x, x) if isinstance(x, Padded) else x, strict=True):
        check_ends(at, ends, rows.axes[0])
    out = call(nodes, edges, *more)
    return at.settled(out, 0)


RULES: dict[str, Callable[..., Any]] = {"xgnn.convolution": convolution}
