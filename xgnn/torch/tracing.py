"""Makes fx record a module as one node.

Tracing into it would fail at its checks, and would fix the value of `training`.
"""

from collections.abc import Mapping
from typing import Any

from torch import nn

from xgnn.ops.frameworks import find_proxy
from xgnn.torch_bridge.internals import symbolic_tracer

# A module's attribute with this prefix is a module that runs the method whose name follows.
TRACED = "traced_"


def fx_tracer(args: tuple[object, ...], kwargs: Mapping[str, object]) -> Any:
    """The fx tracer that is running, or None.

    fx makes no proxy of a buffer, so a traced call may have no proxy among its arguments.
    """
    proxy = find_proxy((*args, *kwargs.values()))
    return symbolic_tracer() if proxy is None else proxy.tracer


def recorded(
    tracer: Any,
    module: nn.Module,
    args: tuple[object, ...],
    kwargs: Mapping[str, object],
    member: str = "",
) -> Any:
    """Adds a node that calls the module.

    If fx is inside the module already, the node calls its attribute `traced_<member>`.
    """
    path = tracer.path_of_module(module)
    path = f"{path}.{TRACED}{member}".lstrip(".") if member else path
    return tracer.create_proxy("call_module", path, args, kwargs)


class Method(nn.Module):
    """One method of a layer, as a module that an fx graph can call."""

    def __init__(self, layer: nn.Module, name: str) -> None:
        super().__init__()
        self.layer, self.name = layer, name

    def forward(self, *args: object, **kwargs: object) -> Any:
        return getattr(self.layer, self.name)(*args, **kwargs)
