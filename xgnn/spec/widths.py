"""Widths that were given as -1."""

from collections.abc import Mapping

from xgnn.core.arrays import Array
from xgnn.spec.layer import Layer
from xgnn.spec.parts import Parameter


class Unshaped:
    """The base of what a host keeps in place of a parameter that waits for a width."""

    remedy = "call the model once, eagerly,"


def unknown_shapes(spec: Layer) -> dict[str, tuple[int, ...]]:
    """The spec's own parameters that wait for a width."""
    parts = spec.all_parts().items()
    return {name: p.shape for name, p in parts if isinstance(p, Parameter) and -1 in p.shape}


def stored_width(spec: Layer, stored: Mapping[str, Array], prefix: str = "") -> int | None:
    """The width that the spec waits for, if saved arrays show it."""
    for name, shape in unknown_shapes(spec).items():
        array = stored.get(prefix + name)
        if array is not None and array.ndim == len(shape):
            return int(array.shape[shape.index(-1)])
    return None


def unresolved(spec: Layer, purpose: str, stand_in: object = None) -> ValueError:
    return ValueError(
        f"a {type(spec).__name__} was given a width of -1 and has not run yet; "
        f"{getattr(stand_in, 'remedy', Unshaped.remedy)} before {purpose}"
    )
