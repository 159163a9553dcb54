"""Refuses a function as a part if it hides weights, which no optimizer or checkpoint would see."""

import sys
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

from xgnn.core.closures import held_by
from xgnn.spec.hosts import host_of


def _enclosing() -> Iterator[tuple[Any, bool]]:
    """The modules whose methods are on the stack, each with whether it is still being made."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        code = frame.f_code
        if code.co_varnames[:1] == ("self",) and host_of(owner := frame.f_locals.get("self")):
            yield owner, code.co_name in ("__init__", "__post_init__")
        frame = frame.f_back


def _weights(value: Any, framework: str) -> list[Any]:
    """The trainable arrays in a value. A tracer is left out, since a transform already has it."""
    if framework == "torch":
        is_built = host_of(value) and "_parameters" in vars(value)
        return [x for x in value.parameters() if x.requires_grad] if is_built else []
    import jax

    arrays = [x for x in jax.tree.leaves(value) if isinstance(x, jax.Array)]
    floats = [x for x in arrays if jax.numpy.issubdtype(x.dtype, jax.numpy.inexact)]
    return [x for x in floats if not isinstance(x, jax.core.Tracer)]


def check_function(function: object, host: str, where: str, siblings: Iterable[object]) -> None:
    """Raises if the function uses a module whose weights the model would not train.

    In torch, the weights may belong to another part of the layer, or to a model around it. JAX's
    transforms train a copy of the model, which a closure does not follow. So there the function
    must be made anew in each call of a model that holds the weights.
    """

    def is_own(value: object) -> bool:
        return (owner := host_of(value)) is not None and owner.name == host

    if host == "linen":  # its modules hold no weights, and it refuses to call an unbound one
        return
    modules, names = held_by(function, is_own)
    if not modules:
        return
    framework, enclosing = "torch" if host == "torch" else "jax", list(_enclosing())
    unfinished = [owner for owner, is_being_made in enclosing if is_being_made]
    holders = [owner for owner, _ in enclosing if all(owner is not x for x in unfinished)]
    if framework == "torch":
        holders += [*unfinished, *siblings]
    owned = {id(x) for holder in holders for x in _weights(holder, framework)}
    order = ""
    if framework == "torch" and unfinished:
        order = "If the module belongs to the model, assign it to self before you make this layer. "
    for module in modules:
        used = [module]
        if any(module is x for x in unfinished):  # the function may only read an option of `self`
            used = [x for name, x in vars(module).items() if name in names and is_own(x)]
        for hidden in used:
            if any(id(x) not in owned for x in _weights(hidden, framework)):
                raise TypeError(
                    f"{where} is a function around a {type(hidden).__name__}, whose weights would "
                    "not be trained or saved through it. Pass a module in place of the function "
                    f"(GraphNetwork's concatenated_args=True replaces jraph's wrapper). {order}If "
                    "the weights are frozen or trained elsewhere, pass xgnn.spec.Function(function)"
                )
