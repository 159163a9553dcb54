"""Writes random operations as a few kinds of draw; and takes the randomness out of a real run."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from xgnn.porting.running.draws import CALM
from xgnn.porting.tracing.internals import Op, TorchDispatchMode, named_arguments
from xgnn.porting.tracing.recorder import Lowering, Recorder

# Given the name of a rule, a tensor like the result and the rule's arguments.
Draw = Callable[..., Tensor]


def _uniform(draw: Draw, out: Tensor, **args: Any) -> Tensor:
    low, high = args.get("from", 0), args.get("to", 1)
    return draw("rand", out) if (low, high) == (0, 1) else low + (high - low) * draw("rand", out)


def _normal(draw: Draw, out: Tensor, mean: Any = 0, std: Any = 1, **_: object) -> Tensor:
    found: Tensor = mean + std * draw("randn", out)
    return found.detach()


def _integers(draw: Draw, out: Tensor, high: Any, low: Any = 0, **_: object) -> Any:
    return low + draw("randint", out, count=high - low)


def _permutation(draw: Draw, out: Tensor, **_: object) -> Tensor:
    return draw("randint", out, count=2**31 - 1).argsort(stable=True)


def _bernoulli(draw: Draw, out: Tensor, x: Tensor, p: Any = None, **_: object) -> Tensor:
    return draw("bernoulli", out, p=x if p is None else p)


def _dropout(draw: Draw, out: Any, x: Tensor, p: float, train: bool | None) -> Any:
    return [x.clone() if train is False else draw("dropout", out[0], x=x, p=p)]


_FORMS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("rand", "rand_like", "uniform"), _uniform),
    **dict.fromkeys(("randn", "randn_like", "normal", "normal_functional"), _normal),
    **dict.fromkeys(("randint", "randint_like"), _integers),
    "randperm": _permutation,
    "bernoulli": _bernoulli,
    "native_dropout": _dropout,
}


def _lowering(form: Callable[..., Any]) -> Lowering:
    def lower(rec: Recorder, out: Any, **args: Any) -> Any:
        def draw(name: str, like: Tensor, **args: Any) -> Any:
            return rec.emit(name, rec.empty(like.shape, like), **args)

        return form(draw, out, **args)

    return Lowering(lower)


LOWERINGS = {name: _lowering(form) for name, form in _FORMS.items()}


def _calm_draw(name: str, like: Tensor, **args: Any) -> Any:
    value: Any = {"dropout": args.get("x"), "bernoulli": args.get("p"), "randint": 0}.get(
        name, CALM
    )
    return (torch.zeros_like(like) + value).to(like.dtype)


class Calm(TorchDispatchMode):
    """Each draw gives what its rule does without a key, so that the two runs can be compared."""

    def __torch_dispatch__(self, op: Op, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if op.namespace == "xgnn" and "dropout" in (named := named_arguments(op, args, kwargs)):
            return op(*(named | {"dropout": 0.0, "seed": None}).values())
        out = op(*args, **kwargs)
        if op.namespace == "aten" and (form := _FORMS.get(name.removesuffix("_"))):
            found = form(_calm_draw, out, **named_arguments(op, args, kwargs))
            if name == "native_dropout":
                return found[0], torch.ones_like(out[1])
            out.copy_(found)
        return out
