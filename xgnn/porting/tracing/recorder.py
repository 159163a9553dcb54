"""The dispatch mode that turns each of torch's operations into steps."""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
import torch
from torch import Tensor

from xgnn.porting.builder import Builder
from xgnn.porting.program import Length, Output, Ref, Size, Step, mapped
from xgnn.porting.running.elementwise import COMPARISONS
from xgnn.porting.running.rules import DIRECT
from xgnn.porting.tracing import internals, lines
from xgnn.porting.tracing.internals import FakeTensor, FakeTensorMode, Op, TorchDispatchMode
from xgnn.porting.tracing.lines import REWRITE, Line, Refusal
from xgnn.porting.tracing.symbols import SYMBOLIC, Symbols, expression
from xgnn.porting.tracing.values import Values, tensors_in
from xgnn.torch_bridge.launch import name_of as dtype_name

# What says where or how a result is stored. Its dtype is read off the result.
_UNREAD = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
_UNREAD |= {"generator", "implicit", "half_to_float"}


class Lowering(NamedTuple):
    """Writes an operation in others. It gets the recorder, the result's sizes, and the arguments.

    If it `finds_sizes` itself, as where they depend on values, it gets None for them.
    """

    function: Callable[..., Any]
    finds_sizes: bool = False


def lowerings_of(
    table: Mapping[str, Callable[..., Any]], finds_sizes: bool = False
) -> dict[str, Lowering]:
    """From a table whose keys are the names of operations, with spaces between."""
    return {name: Lowering(f, finds_sizes) for names, f in table.items() for name in names.split()}


class Branch(NamedTuple):
    """A flag that Python read from a tensor."""

    number: int
    lines: list[Line]


class Recorder(TorchDispatchMode):
    """Every tensor that it returns has sizes but no values, and stands for a value of the program.

    Args:
        name_of: gives the name of a constant.
        flipped: the number of a branch that is to go the other way than in the example.
    """

    def __init__(
        self, lowerings: dict[str, Lowering], name_of: Callable[[Tensor], str], flipped: int | None
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.lowerings, self._name_of, self.flipped = lowerings, name_of, flipped
        self.builder, self.symbols = Builder(), Symbols(self._assume)
        self.fakes = FakeTensorMode(shape_env=self.symbols, allow_fallback_kernels=False)
        self.fakes.cache_enabled = False  # it would fix each size that is 0 or 1 in the example
        self.arrays: dict[str, Output] = {}
        self.branches: list[Branch] = []
        self.detaches = True  # false while `detach` may be autograd's own, of a saved tensor
        self.has_gradient = True  # false under the model's own `torch.no_grad`
        self.first_tensors: dict[Ref, Tensor] = {}
        self.items: dict[Ref, Any] = {}  # the symbol for each integer that Python has read
        self.call: tuple[Any, Any] = (), {}  # the arguments of the operation last lowered
        self.values = Values(self.symbols)
        self._refs: dict[int, tuple[Tensor, Ref]] = {}  # by the id of that tensor
        self._lines: list[Line] = []
        self._is_viewing = False

    @property
    def lines(self) -> list[Line]:
        """The model's stack, which is the same throughout an operation."""
        return self._lines or lines.stack()

    def empty(
        self,
        shape: Sequence[Any],
        like: Tensor,
        dtype: torch.dtype | None = None,
        strides: Sequence[Any] | None = None,
    ) -> Tensor:
        options: dict[str, Any] = {"dtype": dtype or like.dtype, "device": like.device}
        with internals.unrecorded(), self.fakes:
            if strides is None:
                return torch.empty(tuple(shape), **options)
            return torch.empty_strided(tuple(shape), tuple(strides), **options)

    def sizes_of(self, op: Op, /, *args: Any, **kwargs: Any) -> Any:
        """The result of an op as torch would shape it, without values."""
        self._is_viewing = op.is_view
        try:
            with internals.unrecorded(), self.fakes:
                return op(*args, **kwargs)
        finally:
            self._is_viewing = False

    def bind(self, fake: Tensor, ref: Ref) -> Tensor:
        self._refs[id(fake)] = fake, ref
        self.first_tensors.setdefault(ref, fake)
        return fake

    def given(self, real: Tensor, shape: Sequence[Any]) -> tuple[Tensor, Output]:
        """The stand-in for an input, or for one of the model's arrays."""
        if real.layout != torch.strided or real.is_complex() or real.is_quantized:
            raise Refusal(
                "it has a sparse, complex or quantized tensor",
                "Use dense real tensors, with the edges as an edge_index.",
            )
        output = self.builder.new(map(expression, shape), dtype_name(real.dtype))  # type: ignore[arg-type]
        fake = self.bind(self.empty(shape, real), output.ref)
        self.values.note(fake, real)
        return fake, output

    def hold(self, name: str, real: Tensor) -> Tensor:
        """The stand-in for one of the model's arrays, which an operation may also get as it is."""
        if name not in self.arrays:
            self.arrays[name] = self.given(real, real.shape)[1]
        self._refs[id(real)] = real, self.arrays[name].ref
        return self.first_tensors[self.arrays[name].ref]

    def _faked(self, x: Any) -> Any:
        if not isinstance(x, Tensor) or isinstance(x, FakeTensor):
            return x
        if id(x) not in self._refs:
            with internals.unrecorded():
                name = self._name_of(x)
            self.hold(name, x)
        return self.first_tensors[self.ref(x)]

    def ref(self, x: Tensor) -> Ref:
        return self._refs[id(x if id(x) in self._refs else self._faked(x))][1]

    def producer(self, x: Tensor, *ops: str) -> Step | None:
        return self.builder.producer(self.ref(x), *ops)

    def argument(self, x: Any) -> Any:
        if isinstance(x, SYMBOLIC):
            return Size(expression(x))
        if isinstance(x, Length):
            return Length(expression(x.formula))
        return self.ref(x) if isinstance(x, Tensor) else x

    def add(self, op: str, types: Sequence[tuple[Sequence[Any], str]], /, **args: Any) -> list[Ref]:
        where = lines.where(self.lines)
        return self.builder.add(op, mapped(self.argument, args), types, where)

    def emit(self, op: str, out: Any, /, **args: Any) -> Any:
        """Records a step whose outputs have the sizes of these tensors, and gives those."""
        fakes = tensors_in(out)
        types = [([expression(n) for n in x.shape], dtype_name(x.dtype)) for x in fakes]
        for fake, ref in zip(fakes, self.add(op, types, **args), strict=True):
            self.bind(fake, ref)
        return out

    def _assume(self, fact: Any, asker: str) -> None:
        """Records a fact about sizes, unless it is torch's check that a view fits its storage."""
        is_about_storage = asker == "native" and self._is_viewing and not isinstance(fact, sympy.Eq)
        if fact is not sympy.true and not is_about_storage:
            self.add("assume", [], fact=Size(fact), is_branch=asker == "model")

    def _direct(self, name: str, out: Any, named: dict[str, Any]) -> Any:
        if name in COMPARISONS:
            first, second = [self.symbols.in_example(x) for x in named.values()]
            named["common"] = dtype_name(torch.result_type(first, second))
        return self.emit(name, out, **named)

    def _computed(self, op: Op, args: Any, kwargs: Any) -> Any:
        name = op.overloadpacket.__name__
        name = name if op.namespace == "aten" else f"{op.namespace}.{name}"
        named = internals.named_arguments(op, args, kwargs)
        named = {key: value for key, value in named.items() if key not in _UNREAD}
        lowering = self.lowerings.get(f"{name}.{op._overloadname}") or self.lowerings.get(name)
        if lowering is None and name not in DIRECT:  # the copy of a view
            lowering = self.lowerings.get(name.removesuffix("_copy"))
        if lowering is not None and lowering.finds_sizes:
            with self:
                return lowering.function(self, None, **named)
        if lowering is None and name not in DIRECT and internals.is_composite(op):
            with self:
                return op.decompose(*args, **kwargs)
        if lowering is None and not _takes(name, tuple(named)):
            raise Refusal(f"xgnn has no JAX form of {op}", REWRITE, self.lines)
        out = self.sizes_of(op, *args, **kwargs)
        if any(x.layout != torch.strided or x.is_complex() for x in tensors_in(out)):
            raise Refusal(f"{op} gives a sparse or complex tensor", REWRITE, self.lines)
        if lowering is None:
            return self._direct(name, out, named)
        self.call = args, kwargs
        with self:
            found = lowering.function(self, out, **named)
        # torch's own result has the strides that decide whether a later `reshape` is a view.
        fakes = tensors_in(out)
        for fake, own in itertools.zip_longest(fakes, tensors_in(found)[: len(fakes)]):
            if own is None:  # it is refused only if something reads it
                self.emit(f"a further result of {op}", fake)
            elif own.dtype == fake.dtype:
                self.bind(fake, self.ref(own))
            else:
                self.emit("_to_copy", fake, x=own)
        return out

    def __torch_dispatch__(self, op: Op, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace == "prim" or op.overloadpacket.__name__.startswith(("sym_", "is_contig")):
            with self.fakes:
                return op(*args, **(kwargs or {}))
        is_outermost, self._lines = not self._lines, self.lines
        try:
            args, kwargs = mapped(self._faked, (args, kwargs or {}))
            out = self._computed(op, args, kwargs)
            if op.namespace != "xgnn_tracing":
                self.values.note_call(out, op, args, kwargs)
            return self._without_gradient(out) if is_outermost else out
        finally:
            self._lines = [] if is_outermost else self._lines

    def _without_gradient(self, out: Any) -> Any:
        """Stops gradients under `torch.no_grad`.

        A write there to anything but a buffer fails the check against torch.
        """
        if self.has_gradient:
            return out

        def stopped(x: Any) -> Any:
            if not isinstance(x, Tensor) or not x.is_floating_point():
                return x
            with self.fakes:
                fake = x.detach()
            self.values.note_call(fake, Tensor.detach, (x,), {})
            return self.emit("stop_gradient", fake, x=x)

        return mapped(stopped, out)


@functools.cache
def _takes(name: str, names: tuple[str, ...]) -> bool:
    """Whether the table has a rule for an overload with these arguments."""
    try:
        inspect.signature(DIRECT[name]).bind_partial(None, **dict.fromkeys(names))
    except (KeyError, TypeError):
        return False
    return True
