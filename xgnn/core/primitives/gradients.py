"""The base of the gradient kernels that compute only what is asked of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xgnn.core.arrays import Array
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.base import Fused, Output, Primitive


class Gradients(Primitive):
    """It has the fields of the primitive `of`, and an output for each of its first few arrays.

    Its last array is the cotangent. Its last option, `wanted`, has a bit for each output. Without
    that bit, the output is empty.
    """

    of: ClassVar[type[Fused]]

    def named(self, xp: Namespace, names: Sequence[str]) -> dict[str, Array]:
        """Sets `wanted` to those of the names that it has an output for, and runs."""
        own = self.array_fields[: self.num_outputs]
        places = {name: own.index(name) for name in names if name in own}
        self.wanted = sum([1 << place for place in places.values()])
        gradients = xp.run(self) if places else ()
        return {name: gradients[place] for name, place in places.items()}

    def _wanted_fields(self) -> list[str | None]:
        """For each output, the name of its field, or None if it is not wanted."""
        own = self.array_fields[: self.num_outputs]
        return [name if self.wanted >> bit & 1 else None for bit, name in enumerate(own)]

    def outputs(self) -> list[Output]:
        dtype, names = getattr(self, self.array_fields[0]).dtype, self._wanted_fields()
        return [Output(getattr(self, name).shape if name else (0,), dtype) for name in names]

    def portable(self, xp: Namespace) -> tuple[Array, ...]:
        forward = self.of(**{name: getattr(self, name) for name in self.of.field_names})
        names, cotangent = [name for name in self._wanted_fields() if name], self.operands()[-1]

        def compute(*arrays: Array) -> Array:
            results = forward.but(**dict(zip(names, arrays, strict=True))).portable(xp)
            out: Array = results[0] if forward.num_outputs > 1 else results
            return out

        gradients = iter(xp.pullback(compute, *[getattr(self, name) for name in names])(cotangent))
        empty = xp.full(cotangent, (0,), 0, cotangent.dtype)
        return tuple(next(gradients) if name else empty for name in self._wanted_fields())
