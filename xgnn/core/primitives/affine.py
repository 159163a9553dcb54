"""A small linear map of many rows."""

from __future__ import annotations

from collections.abc import Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.namespace import Namespace, with_batch_at
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Fused, Output
from xgnn.core.primitives.gradients import Gradients


class Affine(Fused):
    """x W^T + bias, for float32 or float64 x [rows, inputs] and `weight` [outputs, inputs]."""

    name = "affine"
    differentiable = ("x", "weight", "bias")
    reads_result = False

    x: Array
    weight: Array
    bias: Array | None = None

    def outputs(self) -> list[Output]:
        return [Output((self.x.shape[0], self.weight.shape[0]), self.x.dtype)]

    def scratch_bytes(self) -> Size:
        return scratch.for_arrays(self.x, self.weight.shape)

    def portable(self, xp: Namespace) -> Array:
        return xp.linear(self.x, self.weight, self.bias)

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        return AffineGradient(self.x, self.weight, self.bias, cotangent).named(xp, names)

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        if axes.keys() != {"x"}:
            return None
        return self.but(x=with_batch_at(xp, self.x, axes["x"], 0, size)).portable(xp), 0


class AffineGradient(Gradients):
    name = "affine_gradient"
    of = Affine
    num_outputs = len(Affine.differentiable)

    x: Array
    weight: Array
    bias: Array | None
    cotangent: Array
    wanted: int = 0

    def scratch_bytes(self) -> Size:
        outputs, inputs = self.weight.shape
        return scratch.for_outer(self.x, outputs, inputs) + scratch.for_outer(self.x, 1, outputs)
