"""The rules that turn values into sizes, and that check what the example took for granted."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from xgnn.core.primitives.ensure import NUMBER
from xgnn.ops.build import derived_index
from xgnn.porting.running.padded import Extent, Padded, full, taken
from xgnn.porting.running.state import Site, State, number_or_tracer, xp


def define(state: State, symbol: str, count: Any, name: str, room: int | None, where: str) -> None:
    """Gives a symbol its value. If that is traced, it gets the named capacity, or else `room`."""
    if not isinstance(count, jax.core.Tracer):
        state.symbols[symbol] = full(count)
        return
    if (capacity := state.capacities.get(name, room)) is None:  # it is never a length
        state.symbols[symbol] = Extent(0, count)
        return
    if name:  # and otherwise its room is a true bound
        problem = (
            f"{where} is {NUMBER}, but under jit it has a capacity of {capacity}; give it more "
            f"with model.set_capacities({name}=...)"
        )
        is_over = state.ensure((count >= 0) & (count <= capacity), problem, count)
        count = jnp.where(is_over, 0, count)
    state.symbols[symbol] = Extent(capacity, count)


def _read(x: Padded) -> Any:
    return number_or_tracer(x.array.reshape(()).astype(int))


def item(at: Site, x: Padded, symbol: str, offset: int, name: str, bound: Extent | None) -> None:
    """Defines a symbol as the integer in `x` plus `offset`.

    It has a name if it is ever a length.
    """
    where = f"at {at.step.where}, a size that the model reads from values"
    define(at.state, symbol, _read(x) + offset, name, bound and bound.capacity, where)


def known_item(at: Site, x: Padded, value: Any) -> None:
    problem = (
        f"the model reads {NUMBER} from a tensor, but it was converted for another number, which "
        "it loops over or which must equal another size"
    )
    at.ensure(_read(x) == value, problem, _read(x))


def check(at: Site, holds: Padded | bool | Array, problem: str) -> None:
    at.ensure(holds.array.reshape(()) if isinstance(holds, Padded) else holds, problem)


def first_places(flags: Array, extent: Extent) -> Array:
    """The positions of the flags that are set, in order, padded to this extent."""
    order = derived_index(xp, flags.astype(jnp.int32) - 1, 1).by_target.perm
    return taken(jnp.asarray(order), extent.places(), 0)


def nonzero(at: Site, x: Padded) -> Array:
    return first_places(x.filled([0], False), at.axes[0])


RULES: dict[str, Callable[..., Any]] = {
    "item": item,
    "known_item": known_item,
    "check": check,
    "nonzero": nonzero,
}
