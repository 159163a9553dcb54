"""Registers each primitive as an op in `torch.ops.xgnn`."""

import functools
from typing import Any, NoReturn

import torch
from torch import Tensor

from xgnn.core.graph import Graph, Grouping
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import PRIMITIVES, Primitive
from xgnn.core.primitives.bounds import check_size
from xgnn.torch_bridge import internals
from xgnn.torch_bridge.derivatives import autograd_kernels
from xgnn.torch_bridge.launch import device_of, empty_outputs, launch

_library = torch.library.Library("xgnn", "DEF")
# For each op, what runs an eager call that records a gradient, without the dispatcher.
with_autograd: dict[str, internals.Kernel] = {}


def _schema(primitive: type[Primitive]) -> str:
    arguments = [f"Tensor? {name}" for name in primitive.operand_names]
    # With its default, an option can be added to an op that saved traces call without it.
    for name, kind in primitive.option_types.items():
        arguments.append(f"{kind.__name__} {name}={getattr(primitive, name)}")
    results = ", ".join(["Tensor"] * primitive.num_outputs)
    return f"{primitive.name}({', '.join(arguments)}) -> ({results})"


def _register(xp: Namespace, primitive: type[Primitive]) -> None:
    _library.define(_schema(primitive), tags=torch.Tag.pt2_compliant_tag)
    op = getattr(torch.ops.xgnn, primitive.name).default
    several = primitive.num_outputs > 1

    def real(*values: Any) -> Any:
        return launch(xp, primitive.assemble(values), list(values[: len(primitive.operand_names)]))

    def eager(call: Primitive, operands: list[Tensor | None]) -> Any:
        return launch(xp, call, operands)

    def fake(*values: object) -> Any:
        call = primitive.assemble(values)
        outputs = empty_outputs(call, device_of(call, call.operands()))
        return tuple(outputs) if several else outputs[0]

    def batched(info: Any, axes: tuple[int | None, ...], *values: Any) -> tuple[Any, Any]:
        named = {n: a for n, a in zip(primitive.operand_names, axes, strict=False) if a is not None}
        if folded := primitive.assemble(values).batch(xp, named, info.batch_size):
            return folded
        members = [
            op(*[x if a is None else x.select(a, i) for x, a in zip(values, axes, strict=True)])
            for i in range(info.batch_size)
        ]
        if several:
            return tuple(map(torch.stack, zip(*members, strict=True))), 0
        return torch.stack(members), 0

    below = functools.partial(internals.below_autograd, op, real)
    hide = internals.hidden_from_dynamo
    _library.impl(primitive.name, hide(real), "CompositeExplicitAutograd")
    recorded, with_autograd[primitive.name] = autograd_kernels(xp, primitive, below, eager)
    _library.impl(primitive.name, hide(recorded), "Autograd", with_keyset=True)
    torch.library.register_fake(op, fake, lib=_library)
    torch.library.register_vmap(op, batched, lib=_library)


def _register_extent() -> None:
    """An omitted size is found inside an op, as its output's length, so no trace freezes it."""

    def real(index: Tensor) -> Tensor:
        size = max(int(index.max()) + 1, 0) if index.numel() else 0
        check_size("nodes or segments (the largest index plus one)", size)
        return index.new_empty((size, 0))

    def fake(index: Tensor) -> Tensor:
        return index.new_empty((torch.library.get_ctx().new_dynamic_size(), 0))

    def batched(*_: object) -> NoReturn:
        raise ValueError("under vmap over indices, give the size (dim_size or num_nodes)")

    _library.define("extent(Tensor index) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
    _library.impl("extent", internals.hidden_from_dynamo(real), "CompositeExplicitAutograd")
    torch.library.register_fake("xgnn::extent", fake, lib=_library)
    torch.library.register_vmap("xgnn::extent", batched, lib=_library)


def register(xp: Namespace) -> None:
    for primitive in PRIMITIVES:
        if not primitive.is_variadic:
            _register(xp, primitive)
    _register_extent()
    internals.name_for_export(Graph, "xgnn.Graph")
    internals.name_for_export(Grouping, "xgnn.Grouping")
    internals.register_record()
