"""What a call knows while it runs: its sizes, its random numbers and its failed checks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from xgnn.core.primitives.ensure import NUMBER, fails
from xgnn.ops.frameworks import jax_namespace
from xgnn.porting import formulas
from xgnn.porting.formulas import Formula
from xgnn.porting.program import ConversionError, Step
from xgnn.porting.running.padded import SPARE, Extent, Padded, fitted, full

xp = jax_namespace()
_X64 = 'which JAX has only after jax.config.update("jax_enable_x64", True)'
NEEDS_64_BITS = f"gives an integer that needs 64 bits, {_X64}"


def number_or_tracer(x: Any) -> Any:
    return x if isinstance(x, jax.core.Tracer) else np.asarray(x).item()


class State:
    """The state of one call. `next_key` is None to leave out all randomness, for a check."""

    def __init__(
        self, capacities: Mapping[str, int], next_key: Callable[[], jax.Array] | None
    ) -> None:
        self.capacities, self.next_key = capacities, next_key
        self.symbols: dict[str, Extent] = {}
        self.failures: list[Any] = []
        self._extents: dict[Formula, Extent] = {}

    def _table(self, formula: Formula) -> tuple[np.ndarray, Any]:
        """A formula's value for each count of its traced symbol, and that count.

        Python rounds in float64, which JAX may lack.
        """
        own = {name: self.symbols[name] for name in formulas.symbols_in(formula)}
        traced = [name for name, x in own.items() if type(x.count) is not int]
        if len(traced) > 1:
            raise ConversionError("a size is rounded from several that are padded; use integers")
        counts = {name: x.count for name, x in own.items()}
        counts |= {name: np.arange(own[name].capacity + 1) for name in traced}
        with np.errstate(all="ignore"):
            table = np.atleast_1d(formulas.evaluated(formula, counts, np))
        return table, own[traced[0]].count if traced else 0

    def number(self, formula: Formula) -> Any:
        """A formula's value, which is a Python number unless it depends on traced values."""
        counts = {name: self.symbols[name].count for name in formulas.symbols_in(formula)}
        if not any(isinstance(count, jax.core.Tracer) for count in counts.values()):
            return number_or_tracer(formulas.evaluated(formula, counts, np))
        if formulas.is_rounded(formula):
            table, count = self._table(formula)
            return jnp.asarray(table)[count]
        self._ensure_narrow(formula, counts)
        return formulas.evaluated(formula, counts, jnp)

    def _ensure_narrow(self, formula: Formula, counts: Mapping[str, Any]) -> None:
        """Without 64-bit integers, a product of counts may wrap round."""
        if not isinstance(formula, tuple) or dtype_named("int64") == np.int64:
            return
        most = {name: self.symbols[name].capacity or 2**31 for name in counts}
        largest = formulas.evaluated(formula, most, np) if formula[0] in ("mul", "pow") else 0
        if isinstance(largest, int | np.integer) and abs(int(largest)) >= 2**31:
            wide = formulas.evaluated(formula, {n: x * 1.0 for n, x in counts.items()}, jnp)
            self.ensure(abs(wide) < 2.0**31, f"a product of the model's sizes {NEEDS_64_BITS}")
        for term in formula[1:]:
            self._ensure_narrow(term, counts)

    def _capacity(self, formula: Formula) -> int:
        own = {name: self.symbols[name] for name in formulas.symbols_in(formula)}
        if formulas.is_rounded(formula):
            counts = {name: x.capacity for name, x in own.items()}
            at_most = formulas.evaluated(formula, counts, np)
            return int(max(at_most, self._table(formula)[0].max()))
        ranges = {name: (x.capacity if x.is_full else 0, x.capacity) for name, x in own.items()}
        return formulas.bounds(formula, ranges)[1]

    def extent(self, formula: Formula) -> Extent:
        if isinstance(formula, str) and self.symbols[formula].capacity:
            return self.symbols[formula]
        if formula not in self._extents:
            capacity, count = max(self._capacity(formula), 0), self.number(formula)
            count = max(count, 0) if type(count) is int else count
            self._extents[formula] = Extent(capacity, count) if capacity else full(0)
        return self._extents[formula]

    def axes(self, shape: Sequence[Formula]) -> tuple[Extent, ...]:
        return tuple(map(self.extent, shape))

    def ensure(self, holds: Any, message: str, number: Any = 0) -> Any:
        """Raises the message: at once if the flag is known, and otherwise when the program runs.

        It gives whether the check failed, which is true only where nothing can raise.
        """
        if isinstance(holds, jax.core.Tracer):
            self.failures.append(fails(xp, holds, message, jnp.asarray(number)))
            return self.failures[-1]
        if not holds:
            raise ConversionError(message.replace(NUMBER, str(number)))
        return False


class Site(NamedTuple):
    """A step that is being run."""

    state: State
    step: Step

    @property
    def axes(self) -> tuple[Extent, ...]:
        """The axes of the step's first output."""
        return self.state.axes(self.step.outputs[0].shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(extent.capacity for extent in self.axes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return dtype_named(self.step.outputs[0].dtype)

    @property
    def spare(self) -> float:
        """The value for padding where no row is real.

        Each step has another, so that the difference of two is never 0.
        """
        return SPARE + self.step.outputs[0].ref.number % 61 / 128

    def settled(self, out: Any, *axes: int) -> jax.Array:
        """A result, with the last real row in the padding of these axes."""
        return Padded(fitted(out, self.axes), self.axes).settled(axes, self.spare)

    def ensure(self, holds: Any, problem: str, number: Any = 0) -> None:
        self.state.ensure(holds, f"at {self.step.where}, {problem}", number)


def dtype_named(name: str) -> np.dtype[Any]:
    """Without `jax_enable_x64`, int64 becomes int32, and each step checks that its result fits."""
    dtype: np.dtype[Any] = jax.dtypes.canonicalize_dtype(name)
    if dtype != name and not jnp.issubdtype(dtype, jnp.integer):
        raise ConversionError(f"the model computes in {name}, {_X64}")
    return dtype
