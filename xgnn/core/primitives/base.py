"""What a primitive is: its arguments as fields, and its rules as methods.

A rule gets `xp`, the array functions of the framework at hand (xgnn/core/namespace.py), and
calls other primitives with `xp.run`. So each rule is written once, and is itself differentiable.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform, get_type_hints

from xgnn.core.arrays import Array, DType, Size
from xgnn.core.graph import Graph, Grouping, graph_of
from xgnn.core.namespace import Namespace
from xgnn.core.primitives.bounds import Bounds, check_structure, graph_bounds

GRAPH_OPERANDS = tuple(f"{side}_{name}" for side in Graph._fields for name in Grouping._fields)


class Output(NamedTuple):
    shape: tuple[Size, ...]
    dtype: DType


@dataclass_transform(field_specifiers=(field,))
class Primitive:
    """One call of a kernel.

    A field's type is its kind: `graph: Graph`, an `Array` or `Array | None`, or an option, which is
    a `bool`, `int` or `float`. The kernel takes the kinds in that order. Saved traces hold the
    order too, so a new field goes last among its kind.
    """

    name: ClassVar[str]
    num_outputs: ClassVar[int] = 1
    # The fields that the first output has a derivative for. It is constant in all others.
    differentiable: ClassVar[tuple[str, ...]] = ()
    # Whether the output is linear in each of those, so that `vjp` for one does not read it.
    multilinear: ClassVar[bool] = False
    # Whether `vjp` reads the first output. If not, it may get None in its place.
    reads_result: ClassVar[bool] = True
    # Whether its time can far outgrow its arrays, so that an eager call must stay interruptible.
    may_run_long: ClassVar[bool] = False
    # Whether each call has its own number of arrays and of outputs. The class then maps its fields
    # to the kernel's arguments itself. torch gets no op for it, so it needs real tensors there.
    is_variadic: ClassVar[bool] = False

    field_names: ClassVar[tuple[str, ...]]
    takes_graph: ClassVar[bool]
    array_fields: ClassVar[tuple[str, ...]]
    operand_names: ClassVar[tuple[str, ...]]
    option_types: ClassVar[dict[str, type]]

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(dataclass(eq=False)(cls))
        types = {f.name: hints[f.name] for f in fields(cls)}  # type: ignore[arg-type]
        cls.field_names = tuple(types)
        cls.takes_graph = types.get("graph") is Graph
        cls.array_fields = tuple(n for n, kind in types.items() if kind in (Array, Array | None))
        cls.operand_names = GRAPH_OPERANDS * cls.takes_graph + cls.array_fields
        cls.option_types = {n: kind for n, kind in types.items() if kind in (bool, int, float)}
        known = {*["graph"] * cls.takes_graph, *cls.array_fields, *cls.option_types}
        unknown = {name: kind for name, kind in types.items() if name not in known}
        if unknown and not cls.is_variadic:
            raise TypeError(f"{cls.__name__} has fields that no kernel can take: {unknown}")

    def operands(self) -> list[Any]:
        """The arrays as a kernel takes them, with None for those left out."""
        arrays = [getattr(self, name) for name in self.array_fields]
        graph = getattr(self, "graph", None)
        return arrays if graph is None else [*graph.by_source, *graph.by_target, *arrays]

    def options(self) -> list[float]:
        return [getattr(self, name) for name in self.option_types]

    def names(self) -> tuple[str, ...]:
        """The names of the operands."""
        return self.operand_names

    def settings(self) -> dict[str, Hashable]:
        """The fields that hold no arrays, from which the kernel's options come."""
        return {name: getattr(self, name) for name in self.option_types}

    @classmethod
    def returns_tuple(cls) -> bool:
        return cls.is_variadic or cls.num_outputs > 1

    @classmethod
    def assemble(cls, values: Sequence[object]) -> Self:
        """The call with these operands followed by these settings. Those left out have defaults."""
        graph = {"graph": graph_of(values)} if cls.takes_graph else {}
        rest = values[len(GRAPH_OPERANDS) * cls.takes_graph :]
        return cls(**graph, **dict(zip((*cls.array_fields, *cls.option_types), rest, strict=False)))

    def check_graph(self) -> None:
        if self.takes_graph:
            check_structure(graph_of(self.operands()))

    def by_name(self) -> dict[str, Any]:
        """The fields. torch 2.11 cannot compile an unpacking of `vars(self)`."""
        return {name: getattr(self, name) for name in self.field_names}

    def but(self, **changes: Array | float | None) -> Self:
        return type(self)(**self.by_name() | changes)

    def outputs(self) -> list[Output]:
        raise NotImplementedError

    def scratch_bytes(self) -> Size:
        """At least the scratch memory that the CUDA kernel takes; the kernel checks."""
        raise NotImplementedError

    def portable(self, xp: Namespace) -> Any:
        """What `xp.run` returns, from plain array operations. A bad index spoils the result."""
        raise NotImplementedError

    def is_checked(self) -> bool:
        """Whether an eager call waits to raise for a bad index, as where a user's indices enter."""
        return False

    def found_bad(self, outputs: Sequence[Array]) -> bool:
        """For a call that `is_checked`, the kernel's verdict: one word of its concrete outputs."""
        raise NotImplementedError

    def check_bounds(self, xp: Namespace) -> None:
        """Raises for the first bad index. It takes many small kernels, and waits for them."""
        for bounds in self.bounds(xp):
            bounds.check()

    def bounds(self, xp: Namespace) -> list[Bounds]:
        """The ranges of the indices, from which an error is worded where a kernel cannot raise."""
        return graph_bounds(xp, graph_of(self.operands())) if self.takes_graph else []

    def jvp(self, xp: Namespace, outputs: Sequence[Array], tangents: Mapping[str, Array]) -> Array:
        """The tangent of the first output. If that is multilinear, each goes in in turn."""
        if not self.multilinear:
            raise NotImplementedError
        terms: list[Array] = [
            xp.run(self.but(**{name: tangent})) for name, tangent in tangents.items()
        ]
        return sum(terms[1:], terms[0])

    def vjp(
        self, xp: Namespace, outputs: Sequence[Array], cotangent: Array, names: Sequence[str]
    ) -> dict[str, Array]:
        """The cotangents of the named fields, from that of the first output."""
        raise NotImplementedError

    def unread(self, names: Sequence[str]) -> Sequence[str]:
        """The fields that `vjp` for these names does not read. It may get None for them."""
        return names if self.multilinear and len(names) == 1 else ()

    def batch(self, xp: Namespace, axes: dict[str, int], size: Size) -> tuple[Array, int] | None:
        """The result and its batch axis, given those of the batched operands, from one call.

        None makes the adapter loop over the batch.
        """
        return None


class Fused(Primitive):
    """A kernel that stands for a composition of other primitives, which is its `portable` form.

    Its `vjp` is a kernel too, and has no derivative. The adapters differentiate the composition for
    forward mode and for higher orders.
    """

    def chained_vjp(
        self, xp: Namespace, second: Array, cotangents: Sequence[Array | None], names: Sequence[str]
    ) -> dict[str, Array]:
        """A `vjp` that has derivatives, for where an `unread` field leaves no composition to run.

        The second output stands for that field, so it has a derivative and a cotangent too.
        """
        raise NotImplementedError
