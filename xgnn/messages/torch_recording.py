"""Follows torch's calls while a message runs, and finds the formula of each."""

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from xgnn.core.graph import Graph
from xgnn.core.primitives import Contract, Fold, Softmax
from xgnn.core.program import EDGE
from xgnn.messages import torch_programs
from xgnn.messages.recording import REPEATS, ZEROED, Fill, Recording, same
from xgnn.messages.report import Report
from xgnn.messages.rows import Held, Rows, Unfusable
from xgnn.messages.torch_probes import Probe, mapped, tensors_in
from xgnn.messages.torch_reductions import GATHERS, SCATTERS, gathered, scattered
from xgnn.torch_bridge import subclassing

T = TypeVar("T")

_FOLLOWED = {cls.name: cls for cls in (Contract, Fold, Softmax)}
_OPERATORS = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_WRITES = ("__setitem__", "__set__", *[f"__i{name}__" for name in _OPERATORS])
_SHARES_MEMORY = ("numpy", "__array__", "__dlpack__")  # with code whose writes nobody sees
# What a tensor that holds no values can answer.
METADATA = frozenset(
    [
        *("shape", "size", "dim", "ndim", "ndimension", "numel", "nelement", "__len__", "__hash__"),
        *("dtype", "itemsize", "element_size", "is_floating_point", "is_complex", "requires_grad"),
        *("device", "get_device", "is_cuda", "is_cpu", "is_meta", "is_mps", "layout"),
        *("is_sparse", "is_sparse_csr", "is_nested", "is_quantized", "is_mkldnn"),
    ]
)
# These read or change a tensor's place in autograd, which a probe does not have.
ASKS_FOR_GRADIENT = ("register_hook", "retain_grad", "grad", "backward")
_OF_AUTOGRAD = (*ASKS_FOR_GRADIENT, "requires_grad_", "detach_", "__set__", "__deepcopy__")


class Call:
    """A call of a torch function, or of a method or a property of a tensor."""

    def __init__(
        self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
    ) -> None:
        self.function, self.args, self.kwargs = function, tuple(args), dict(kwargs or {})
        name = getattr(getattr(function, "overloadpacket", function), "__name__", "")
        self.name: str = getattr(function.__self__, "__name__", "") if name == "__get__" else name

    @functools.cached_property
    def tensors(self) -> list[Tensor]:
        return tensors_in((self.args, self.kwargs))

    def __call__(self, change: Callable[[Any], Any] | None = None) -> Any:
        """Its result, with each argument changed first."""
        if change is None:
            return self.function(*self.args, **self.kwargs)
        return self.function(*mapped(change, self.args), **mapped(change, self.kwargs))

    def written(self) -> list[Tensor]:
        """The tensors that it may change."""
        name, kwargs = self.name, self.kwargs
        if getattr(getattr(self.function, "_schema", None), "is_mutable", False):
            return self.tensors
        if name in ("batch_norm", "instance_norm"):  # the running statistics
            return self.tensors[1:] if kwargs.get("training", True) else []
        if name in ("embedding", "embedding_bag"):
            return self.tensors[1:2] if kwargs.get("max_norm") else []
        is_in_place = name.endswith("_") and not name.endswith("__")
        may_write = is_in_place or name in (*_WRITES, *_SHARES_MEMORY) or kwargs.get("inplace")
        first = [*self.args, *kwargs.values()][:1] if may_write else ()
        return tensors_in((first, kwargs.get("out")))


class _Mode(TorchFunctionMode):
    changes_no_value = True

    def __init__(self, recording: "TorchRecording") -> None:
        self.recording = recording

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        call = Call(func, args, kwargs)
        return call() if self.recording.is_paused else self.recording.call(call)


class TorchRecording(Recording):
    """The base of torch's two recordings: on stand-ins, and on the tensors of a trace."""

    # A formula reads no other kind of tensor, whose class may give any function its own meaning.
    kinds: tuple[type, ...] = (Tensor, torch.nn.Parameter)

    def __init__(self, graph: Graph, fill: Fill | None) -> None:
        report = Report(graph, torch_programs.device_kind(graph))
        super().__init__(torch_programs.xp, graph, fill, report)
        # Weak, since the graph of autograd may lead from an array back to this recording.
        self._versions = weakref.WeakKeyDictionary[Held, int | None]()
        self.index = cast(Tensor, graph.by_target.index)
        self.start = subclassing.ThreadState()
        self.is_paused = False

    def formula(self, x: object) -> Rows | None:
        """The formula of an earlier call's result; or None if it has none, or has been computed."""
        raise NotImplementedError

    def real(self, x: Any) -> Any:
        """The tensor that a formula reads, for an argument that has no formula of its own."""
        return x

    def call(self, call: Call) -> Any:
        raise NotImplementedError

    run = staticmethod(torch_programs.run_on_copies)

    def around(self, function: Callable[[], T]) -> T:
        with _Mode(self):
            return function()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Calls run unrecorded. Any mode of the caller's still sees them."""
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before

    def held(self, array: Any) -> Held:
        self._versions.setdefault(found := super().held(array), subclassing.version_if_any(array))
        return found

    def checked(self, held: Held) -> Any:
        array, version = cast(Tensor, held.array), self._versions.get(held)
        if version is not None and version != subclassing.version_if_any(array):
            raise RuntimeError(
                "code outside Python changed a tensor in place after a message had used it; give "
                "that code a clone, or run the layer inside xgnn.fusion('never')"
            )
        return array

    def protect(self, written: Sequence[Tensor]) -> None:
        """Gives the formulas a copy of each array that is about to change."""

        def changes(x: Any) -> bool:
            return any(subclassing.is_alias(x, target) for target in written)

        self.indices = [(end, index) for end, index in self.indices if not changes(index)]
        for key in [key for key, (array, _) in self._held.items() if changes(array)]:
            if changes((held := self._held.pop(key)[1]).array):
                self.copy(held)
                self.forget()

    def copy(self, held: Held) -> None:
        """Replaces a held array by a copy that nothing else can reach."""
        with self.paused(), self.start.restored():
            held.array = self.checked(held).clone()
        self._versions[held] = None

    def gathered(self, end: str, x: Any) -> Rows:
        """Starts a formula from a copy of `x`, so that `x += layer(x)` stays legal, as unfused."""
        rows, held = super().gathered(end, x), self.held(x)
        if self.start.records and not (x.is_leaf and x.requires_grad) and held.array is x:
            self.copy(held)
        return rows

    def unchanged(self, x: Tensor, repeats: bool) -> Rows:
        """The formula of `x` with its padded rows filled, which no fused step reads."""
        rows = self.formula(x)
        if rows is None and not (type(x := self.real(x)) in self.kinds and x.is_floating_point()):
            raise Unfusable
        return same(rows or self.loaded(EDGE, x, x.shape[1:]), REPEATS if repeats else ZEROED)

    def _primitive(self, call: Call) -> Any:
        if call.name not in _FOLLOWED or call.kwargs:
            raise Unfusable
        primitive = _FOLLOWED[call.name].assemble(mapped(self._formula_or_real, call.args))
        return self.primitive(primitive, self.formula)

    def _formula_or_real(self, x: Any) -> Any:
        return x if self.formula(x) else self.real(x)

    def _indexed(self, call: Call) -> Any:
        args, name = mapped(self._formula_or_real, call.args), call.name.removesuffix("_")
        if call.name in GATHERS:
            if call.kwargs or self.formula(args[0]):
                raise Unfusable
            return gathered(self, call.name, args)
        out = scattered(self, name, self.formula, *args, **call.kwargs)
        if name == call.name:
            return out
        self.protect([args[0]])
        return args[0].copy_(out)

    def _probed(self, call: Call, probes: dict[int, Probe]) -> Any:
        if not probes:  # an array of the edges starts a formula too, unless it is being changed
            arrays = [self.real(x) for x in call.tensors]
            x = next((x for x in arrays if self.has_edge_rows(x.shape)), None)
            if x is None or not x.is_floating_point() or call.written():
                raise Unfusable
            if x.layout != torch.strided or x.device != self.index.device:
                raise Unfusable
            probes = {id(x): Probe.of(self, self.loaded(EDGE, x, x.shape[1:]))}

        def probed(x: Any) -> Any:
            return probes.get(id(x), probes.get(id(real := self._formula_or_real(x)), real))

        try:
            with subclassing.nothing_saved():
                out = call(probed)
        except Exception as error:  # the real call raises again, if it was for the arguments
            raise Unfusable from error
        results = out if type(out) in (tuple, list) else [out]
        if not all(isinstance(x, Tensor) and not getattr(x, "is_folded", False) for x in results):
            raise Unfusable
        return out

    def followed(self, call: Call) -> tuple[Any, dict[int, Probe]]:
        """The call's result, with a `Probe` or `Rows` for each formula; and its arguments' probes.

        It raises `Unfusable` before it has changed anything.
        """
        if call.name in _OF_AUTOGRAD:
            raise Unfusable
        formulas = {id(x): rows for x in call.tensors if (rows := self.formula(x))}
        others = [self.real(x) for x in call.tensors if id(x) not in formulas]
        if any(type(x) not in self.kinds for x in others) or not self.start.is_current():
            raise Unfusable
        if getattr(call.function, "namespace", "") == "xgnn":
            return self._primitive(call), {}
        is_gather = call.name in GATHERS and call.args and isinstance(call.args[-1], Tensor)
        if is_gather or call.name.removesuffix("_") in SCATTERS:
            return self._indexed(call), {}
        probes = {key: Probe.of(self, rows) for key, rows in formulas.items()}
        return self._probed(call, probes), probes
