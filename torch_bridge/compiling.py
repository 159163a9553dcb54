"""The private names of torch's by which a message is found in `torch.compile`'s graph.

Importing them takes a second, so only code that is being compiled does.
"""

from typing import Any

from torch import fx
from torch._dynamo.comptime import comptime as comptime
from torch._ops import HigherOrderOperator as HigherOrderOperator
from torch._subclasses.functional_tensor import FunctionalTensor

# The tensors with which a graph runs while it is being differentiated for a compiler.
TRACED_KINDS: tuple[type, ...] = (FunctionalTensor,)


def nodes_of(context: Any, name: str) -> list[Any]:
    """A local list of the function that called `comptime`, with a node for each tensor."""
    return [x.node if isinstance(x, fx.Proxy) else x for x in context.get_local(name).as_proxy()]
