"""The dispatch mode that turns each of torch's operations into steps."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import optree
import sympy
import torch
from torch import Tensor

from xgnn.porting.builder import Builder
from xgnn.porting.program import Length, Output, Ref, Size, Step, mapped
from xgnn.porting.running.elementwise import COMPARISONS
from xgnn.porting.running.rules import RULES
from xgnn.porting.tracing import internals, lines
from xgnn.porting.tracing.internals import FakeTensor, FakeTensorMode, Op, TorchDispatchMode
from xgnn.porting.tracing.lines import Line, Refusal
from xgnn.porting.tracing.symbols import SYMBOLIC, Symbols, expression

# What says where or how a result is stored. Its dtype is read off the result.
_UNREAD = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking"}
_UNREAD |= {"generator", "implicit", "half_to_float"}
_REWRITE = "Write that step with other operations, or run it outside the model and pass the result in."


class Lowering(NamedTuple):
    """Writes an operation in others. It gets the recorder, the result's sizes, and the arguments.

    With `reads_values` the result's sizes depend on values, and it gets None for them.
    """

    function: Callable[..., Any]
    reads_values: bool = False


class Branch(NamedTuple):
    """A flag that Python read from a tensor."""

    number: int
    lines: list[Line]


class _Call(NamedTuple):
    """How to compute a tensor's value in the example."""

    function: Callable[..., Any]
    arguments: tuple[Sequence[Any], dict[str, Any]]
    place: int


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _tensors(tree: Any) -> list[Tensor]:
    return [x for x in optree.tree_leaves(tree) if isinstance(x, Tensor)]


class Recorder(TorchDispatchMode):
    """`flipped` is the number of a branch that is to go the other way than in the example."""

    def __init__(self, lowerings: dict[str, Lowering], flipped: int | None = None) -> None:
        super().__init__()
        self.lowerings, self.flipped = lowerings, flipped
        self.builder, self.symbols = Builder(), Symbols(self._assume)
        self.fakes = FakeTensorMode(shape_env=self.symbols, allow_fallback_kernels=False)
        self.constants: list[tuple[Tensor, Output]] = []
        self.branches: list[Branch] = []
        self.detaches = True  # false while `detach` may be autograd's own, of a saved tensor
        self.has_gradient = True  # false under the model's own `torch.no_grad`
        self.first_tensors: dict[Ref, Tensor] = {}
        self.items: dict[Ref, Any] = {}  # the symbol for each integer that Python has read
        self.call: tuple[Any, Any] = (), {}  # the arguments of the operation last lowered
        # Each by the id of a tensor, which `_refs` keeps alive.
        self._refs: dict[int, tuple[Tensor, Ref]] = {}
        self._calls: dict[int, _Call] = {}
        self._values: dict[int, Tensor] = {}
        self._lines: list[Line] = []
        self._is_viewing = True

    @property
    def lines(self) -> list[Line]:
        """The model's stack, which is the same throughout an operation."""
        return self._lines or lines.stack()

    def empty(self, shape: Sequence[Any], like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        with internals.unrecorded(), self.fakes:
            return torch.empty(tuple(shape), dtype=dtype or like.dtype, device=like.device)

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
        self._values[id(fake)] = real.detach()
        return fake, output

    def alias(self, real: Tensor, fake: Tensor) -> None:
        """For a parameter that the model reaches by another way than its module."""
        self._refs[id(real)] = real, self.ref(fake)

    def _faked(self, x: Any) -> Any:
        if not isinstance(x, Tensor) or isinstance(x, FakeTensor):
            return x
        if id(x) not in self._refs:
            fake, output = self.given(x, x.shape)
            self.constants.append((x, output))
            self.alias(x, fake)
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
        fakes = _tensors(out)
        types = [([expression(n) for n in x.shape], dtype_name(x.dtype)) for x in fakes]
        for fake, ref in zip(fakes, self.add(op, types, **args), strict=True):
            self.bind(fake, ref)
        return out

    def _assume(self, fact: Any, asker: str) -> None:
        """torch checks that each view lies inside its storage, which says nothing about a model."""
        is_about_storage = asker == "native" and self._is_viewing and not isinstance(fact, sympy.Eq)
        if fact is not sympy.true and not is_about_storage:
            self.add("assume", [], fact=Size(fact), is_branch=asker == "model")

    def note_call(self, out: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        for place, fake in enumerate(_tensors(out)):
            if id(fake) not in self._values and all(fake is not x for x in _tensors(args)):
                self._calls[id(fake)] = _Call(function, (args, kwargs), place)

    def example_number(self, x: Tensor) -> float:
        """The one value of a tensor. Only what a size or a branch needs is ever computed."""

        def real(y: Any) -> Any:
            return self._values[id(y)] if isinstance(y, Tensor) else self.symbols.in_example(y)

        waiting = [x]
        while waiting:
            if id(waiting[-1]) in self._values:
                waiting.pop()
                continue
            function, arguments, place = self._calls[id(waiting[-1])]
            if unknown := [y for y in _tensors(arguments) if id(y) not in self._values]:
                waiting += unknown
                continue
            args, kwargs = mapped(real, arguments)
            with internals.unrecorded():
                self._values[id(waiting.pop())] = _tensors(function(*args, **kwargs))[place]
        with internals.unrecorded():
            return self._values[id(x)].item()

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
        if lowering is not None and lowering.reads_values:
            with self:
                return lowering.function(self, None, **named)
        if lowering is None and name not in RULES and internals.is_composite(op):
            with self:
                return op.decompose(*args, **kwargs)
        if lowering is None and not _takes(name, tuple(named)):
            raise Refusal(f"xgnn has no JAX form of {op}", _REWRITE, self.lines)
        self._is_viewing = op.is_view
        with self.fakes:
            out = op(*args, **kwargs)
        self._is_viewing = True
        if any(x.layout != torch.strided or x.is_complex() for x in _tensors(out)):
            raise Refusal(f"{op} gives a sparse or complex tensor", _REWRITE, self.lines)
        if lowering is None:
            return self._direct(name, out, named)
        self.call = args, kwargs
        with self:
            found = lowering.function(self, out, **named)
        # torch's own result has the strides that decide whether a later `reshape` is a view.
        for fake, own in zip(_tensors(out), _tensors(found), strict=False):
            ref = self.ref(own)
            self.emit("_to_copy", fake, x=ref) if own.dtype != fake.dtype else self.bind(fake, ref)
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
                self.note_call(out, op, args, kwargs)
            return self._without_gradient(out) if is_outermost else out
        finally:
            self._lines = [] if is_outermost else self._lines

    def _without_gradient(self, out: Any) -> Any:
        """Under `torch.no_grad`. A write there is to a buffer, or fails the check against torch."""
        if self.has_gradient:
            return out

        def stopped(x: Any) -> Any:
            if not isinstance(x, Tensor) or not x.is_floating_point():
                return x
            with self.fakes:
                fake = x.detach()
            self.note_call(fake, Tensor.detach, (x,), {})
            return self.emit("stop_gradient", fake, x=x)

        return mapped(stopped, out)


@functools.cache
def _takes(name: str, names: tuple[str, ...]) -> bool:
    """Whether the table has a rule for an overload with these arguments."""
    try:
        inspect.signature(RULES[name]).bind_partial(None, **dict.fromkeys(names))
    except (KeyError, TypeError):
        return False
    return True
