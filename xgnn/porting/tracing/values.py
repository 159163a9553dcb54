"""The values of a trace's tensors in the example, as far as a size or a branch needs them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import optree
import torch
from torch import Tensor

from xgnn.porting.program import mapped
from xgnn.porting.tracing import internals
from xgnn.porting.tracing.symbols import Symbols


def tensors_in(tree: Any) -> list[Tensor]:
    return [x for x in optree.tree_leaves(tree) if isinstance(x, Tensor)]


class _Call(NamedTuple):
    """The tensor is the result in this place."""

    function: Callable[..., Any]
    arguments: tuple[Any, Any]
    place: int


class Values:
    """Computes a tensor's value in the example on demand. The recorder keeps the ids valid."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._calls: dict[int, _Call] = {}
        self._known: dict[int, Tensor] = {}

    def note(self, fake: Tensor, real: Tensor) -> None:
        self._known[id(fake)] = real

    def note_call(self, out: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        for place, fake in enumerate(tensors_in(out)):
            if id(fake) not in self._known and all(fake is not x for x in tensors_in(args)):
                self._calls[id(fake)] = _Call(function, (args, kwargs), place)

    def _real(self, x: Any) -> Any:
        return self._known[id(x)] if isinstance(x, Tensor) else self._symbols.in_example(x)

    def number(self, x: Tensor) -> float:
        """The one value of a tensor."""
        waiting = [x]
        with internals.unrecorded(), torch.no_grad():
            while waiting:
                if id(waiting[-1]) in self._known:
                    waiting.pop()
                    continue
                function, arguments, place = self._calls[id(waiting[-1])]
                if unknown := [y for y in tensors_in(arguments) if id(y) not in self._known]:
                    waiting += unknown
                    continue
                args, kwargs = mapped(self._real, arguments)
                self._known[id(waiting.pop())] = tensors_in(function(*args, **kwargs))[place]
            return self._known[id(x)].item()
