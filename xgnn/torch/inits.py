"""PyG's `inits`: initialisers for the `reset_parameters` of a torch layer of your own.

Each function fills a tensor in place. Given a module, it fills all of the module's parameters and
buffers. It skips `None`, and lazy tensors that have no shape yet.

```python
import torch
from xgnn.torch.inits import glorot, zeros  # was torch_geometric.nn.inits

lin = torch.nn.Linear(16, 32)
glorot(lin.weight)
zeros(lin.bias)
```

A spec declares the same distributions for every framework, as in `Parameter(shape, glorot(...))`.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from xgnn import spec
from xgnn.files.names import publish
from xgnn.spec.parts import Initialiser
from xgnn.torch import modules

_Value: TypeAlias = Tensor | nn.Module | None


def _tensors(value: _Value) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield from [] if is_lazy(value) else [value]
    elif isinstance(value, nn.Module):
        yield from (x for x in (*value.parameters(), *value.buffers()) if not is_lazy(x))
    elif value is not None:
        raise TypeError(f"value has type {type(value).__name__}; expected a tensor or a module")


@torch.no_grad()
def _fill(value: _Value, initialiser: Callable[[Tensor], Initialiser], mean: float = 0.0) -> None:
    for tensor in _tensors(value):
        with torch.device(tensor.device):
            drawn = initialiser(tensor).sample(modules.Draws(), tuple(tensor.shape))
        tensor.copy_(torch.as_tensor(drawn)).add_(mean)


def _glorot_of(tensor: Tensor) -> spec.Uniform:
    if tensor.ndim < 2:
        raise ValueError(f"value has shape {list(tensor.shape)}; glorot needs at least two axes")
    return spec.glorot(*tensor.shape[-2:])


def uniform(size: int, value: _Value) -> None:
    r"""Fills with uniform numbers between $\pm 1 / \sqrt{\text{size}}$.

    Args:
        size: The number of inputs of the layer.
        value: The tensor or module to fill.
    """
    _fill(value, lambda _: spec.Uniform(1 / math.sqrt(size)))


def kaiming_uniform(value: _Value, fan: int, a: float) -> None:
    r"""Fills with uniform numbers of variance $2 / ((1 + a^2) \cdot \text{fan})$.

    Args:
        value: The tensor or module to fill.
        fan: The number of inputs, or of outputs, of the layer.
        a: The negative slope of the leaky ReLU that follows the layer.
    """
    _fill(value, lambda _: spec.Uniform(math.sqrt(6 / ((1 + a * a) * fan))))


def glorot(value: _Value) -> None:
    r"""Fills with uniform numbers of variance $2 / (\text{rows} + \text{columns})$.

    Args:
        value: The tensor or module to fill. Rows and columns are a tensor's last two axes.
    """
    _fill(value, _glorot_of)


@torch.no_grad()
def glorot_orthogonal(tensor: _Value, scale: float) -> None:
    r"""Fills with a random orthogonal matrix, scaled to a given variance.

    Args:
        tensor: The tensor or module to fill.
        scale: The variance is $\text{scale} / (\text{rows} + \text{columns})$.
    """
    for matrix in _tensors(tensor):
        variance = scale * _glorot_of(matrix).bound ** 2 / 6
        nn.init.orthogonal_(matrix)
        if matrix.numel() > 1:  # one number has no variance
            matrix.mul_((variance / matrix.var()).sqrt())


def normal(value: _Value, mean: float, std: float) -> None:
    """Fills with numbers from a normal distribution.

    Args:
        value: The tensor or module to fill.
        mean: The mean of the distribution.
        std: The standard deviation of the distribution.
    """
    _fill(value, lambda _: spec.Normal(std), mean)


@torch.no_grad()
def constant(value: _Value, fill_value: float) -> None:
    """Fills with one number.

    Args:
        value: The tensor or module to fill.
        fill_value: The number.
    """
    for tensor in _tensors(value):
        tensor.fill_(fill_value)


def zeros(value: _Value) -> None:
    """Fills a tensor or a module with zeros."""
    constant(value, 0)


def ones(tensor: _Value) -> None:
    """Fills a tensor or a module with ones."""
    constant(tensor, 1)


def reset(value: object) -> None:
    """Resets a module by its `reset_parameters`. A module without one has its children reset."""
    modules.reset(value)


publish(__name__)
