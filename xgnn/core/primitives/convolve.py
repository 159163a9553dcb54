"""A sum over the edges with the linear maps around it: the whole of a GCN or a SAGE layer."""

from __future__ import annotations

from collections.abc import Sequence

from xgnn.core.arrays import Array, Size
from xgnn.core.graph import Graph
from xgnn.core.namespace import Namespace, with_batch_at
from xgnn.core.primitives import scratch
from xgnn.core.primitives.base import Fused, Output
from xgnn.core.primitives.contract import SRC, Contract
from xgnn.core.primitives.gradients import Gradients

_BY_KERNEL = ("x", "weight", "root", "root_weight", "bias")  # whose gradients the kernel gives


class Convolve(Fused):
    """A x W^T + root R^T + bias, where A x is `Contract` of `src` with these norms and `loops`.

    Given `eps` [1], A has 1 + eps added to its diagonal.

    All are float32 or float64. W is `weight` [outputs, inputs], and R is `root_weight`, for which
    x stands as the root if there is no other. The second output is A x, which the gradient of W
    reads; or it has no rows if W narrows x, and so runs before A.
    """

    name = "convolve"
    num_outputs = 2
    differentiable = (*_BY_KERNEL, "eps")
    reads_result = False

    graph: Graph
    x: Array
    weight: Array
    root: Array | None = None
    root_weight: Array | None = None
    bias: Array | None = None
    src_norm: Array | None = None
    dst_norm: Array | None = None
    eps: Array | None = None
    loops: bool = False

    def sums_first(self) -> bool:
        return bool(self.weight.shape[1] <= self.weight.shape[0])

    def outputs(self) -> list[Output]:
        rows, dtype, (outputs, inputs) = self.graph.num_targets, self.x.dtype, self.weight.shape
        summed = rows if self.sums_first() else 0
        return [Output((rows, outputs), dtype), Output((summed, inputs), dtype)]

    def scratch_bytes(self) -> Size:
        graph, width = self.graph, min(self.weight.shape)
        maps = [x.shape for x in (self.weight, self.root_weight) if x is not None]
        rows = 0 if self.sums_first() else graph.num_sources + graph.num_targets + 1
        arrays = scratch.for_arrays(self.x, (rows, width), *maps)
        return arrays + scratch.for_rows(graph.num_edges, width, self.x)

    def _summed(self, xp: Namespace, rows: Array, transposed: bool = False) -> Array:
        slots = {"dst": rows, "out": SRC} if transposed else {"src": rows}
        matrix = Contract(
            self.graph, src_norm=self.src_norm, dst_norm=self.dst_norm, loops=self.loops
        )
        sums = xp.run(matrix.but(**slots))
        return sums if self.eps is None else sums + (1 + self.eps) * rows

    def portable(self, xp: Namespace) -> tuple[Array, Array]:
        if self.sums_first():
            out = xp.linear(kept := self._summed(xp, self.x), self.weight, self.bias)
        else:
            out, kept = self._summed(xp, xp.linear(self.x, self.weight, None)), self.x[:0]
            out = out if self.bias is None else out + self.bias
        if self.root_weight is not None:
            root = self.x if self.root is None else self.root
            out = out + xp.linear(root, self.root_weight, None)
        return out, xp.stop_gradient(kept)

    def unread(self, names: Sequence[str]) -> Sequence[str]:
        """A x serves in place of x, which a caller may then free, or change in place."""
        is_root = self.root is None and self.root_weight is not None
        return ("x",) if self.sums_first() and not is_root and "eps" not in names else ()

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        x, shape = self.x, (self.graph.num_sources, self.weight.shape[1])
        if x is None:  # the kernel takes only its shape
            is_alike = xp.coincide(shape[0], self.graph.num_targets)
            x = outputs[1] if is_alike else xp.full(cotangent, shape, 0, cotangent.dtype)
        given = x, self.weight, self.root, self.root_weight, self.bias
        matrix = self.src_norm, self.dst_norm, self.eps
        call = ConvolveGradient(self.graph, *given, *matrix, outputs[1], cotangent, self.loops)
        found = call.named(xp, names)
        if "eps" in names:
            found["eps"] = (cotangent * xp.linear(self.x, self.weight, None)).sum().reshape(1)
        return found

    def chained_vjp(
        self, xp: Namespace, second: Array, cotangents: Sequence[Array | None], names: Sequence[str]
    ) -> dict[str, Array]:
        (of_out, of_sum), found = cotangents, {}
        if of_out is not None:
            through = xp.matmul(of_out, self.weight, None)
            of_sum = through if of_sum is None else of_sum + through
            found = {"weight": xp.matmul(of_out.T, second, None), "bias": of_out.sum(0)}
            if self.root is not None and self.root_weight is not None:
                found["root"] = xp.matmul(of_out, self.root_weight, None)
                found["root_weight"] = xp.matmul(of_out.T, self.root, None)
        if of_sum is not None and "x" in names:
            found["x"] = self._summed(xp, of_sum, transposed=True)
        return {name: found[name] for name in names if name in found}

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        if not axes.keys() <= {"x", "root"}:
            return None
        rows = {n: x for n, x in (("x", self.x), ("root", self.root)) if x is not None}
        folded = {n: with_batch_at(xp, x, axes.get(n), 1, size) for n, x in rows.items()}
        return self.but(**folded).portable(xp), 1  # type: ignore[return-value]


class ConvolveGradient(Gradients):
    name = "convolve_gradient"
    of = Convolve
    num_outputs = len(_BY_KERNEL)

    graph: Graph
    x: Array
    weight: Array
    root: Array | None
    root_weight: Array | None
    bias: Array | None
    src_norm: Array | None
    dst_norm: Array | None
    eps: Array | None
    summed: Array
    cotangent: Array
    loops: bool = False
    wanted: int = 0

    def scratch_bytes(self) -> Size:
        graph, width = self.graph, min(self.weight.shape)
        maps = [x.shape for x in (self.weight, self.root_weight) if x is not None]
        sums = [scratch.for_outer(self.x, *shape) for shape in (*maps, (1, self.weight.shape[0]))]
        rows = graph.num_sources + 2 * graph.num_targets
        arrays = scratch.for_arrays(self.x, (rows, width))
        return sum(sums) + arrays + scratch.for_rows(graph.num_edges, width, self.x)
