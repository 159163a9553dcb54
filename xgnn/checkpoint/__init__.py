"""Moves weights and optimizer state among PyG, torch, Flax NNX, Flax Linen and Equinox.

```python
import torch
import xgnn
from flax import nnx

in_torch = xgnn.torch.GCN(16, 32, num_layers=2)
xgnn.checkpoint.save(in_torch, "gcn.safetensors")

in_jax = xgnn.flax.GCN(16, 32, num_layers=2, rngs=nnx.Rngs(0))
xgnn.checkpoint.load(in_jax, "gcn.safetensors")

x, edge_index = torch.randn(3, 16), torch.tensor([[0, 1, 2], [1, 2, 0]])
assert xgnn.checkpoint.verify(in_torch, in_jax, x, edge_index)
```
"""

import os
from collections.abc import Sequence
from typing import Any, TypedDict, TypeVar, Unpack, overload

from xgnn.checkpoint import configuration, files, fitting
from xgnn.checkpoint.fitting import ConversionWarning
from xgnn.checkpoint.names import Rename
from xgnn.checkpoint.verification import Report, verify
from xgnn.core.options import check_choice
from xgnn.files.names import publish
from xgnn.spec.hosts import host_names

__all__ = ["ConversionWarning", "Report", "load", "rebuild", "save", "transfer", "verify"]

Model = TypeVar("Model")
Location = str | os.PathLike[str]
Inputs = Sequence[object] | None


class _More(TypedDict, total=False):
    rename: Rename
    inputs: Inputs


def _check_order(model: object) -> None:
    if isinstance(model, str | os.PathLike):
        raise TypeError(
            f"model is the path {os.fspath(model)!r}; pass the model, and then the path"
        )


def save(
    model: object,
    path: Location,
    optimizer: object = None,
    *,
    format: str | None = None,
    inputs: Inputs = None,
) -> None:
    """Writes a model's weights, and optionally its optimizer's state, to a checkpoint.

    The write is atomic: a checkpoint that is already at `path` is replaced only once the new one is
    complete.

    Args:
        model: A torch module or state dict; an NNX module; Linen's variables or a bound Linen
            module; or an Equinox module, alone or as the pair `(module, state)`.
        path: The file to write, or the folder for Orbax. Missing parent folders are made.
        optimizer: A `torch.optim` optimizer, an `nnx.Optimizer`, or optax's pair
            `(transformation, state)`. An optax state alone works too, but does not show which rule
            it belongs to.
        format: `"safetensors"`, `"torch"`, `"orbax"`, `"msgpack"` or `"npz"`. By default the path's
            extension chooses, and an unknown extension means safetensors.
        inputs: The arguments of one call of the model. Only a bound Linen module needs them, to
            show the types of its layers.
    """
    _check_order(model)
    if format is not None:
        check_choice("format", format, files.FORMATS)
    files.write(fitting.snapshot(model, optimizer, inputs), path, format)


@overload
def load(model: Model, path: Location, optimizer: None = None, **more: Unpack[_More]) -> Model: ...
@overload
def load(model: object, path: Location, optimizer: object, **more: Unpack[_More]) -> Any: ...
def load(
    model: object,
    path: Location,
    optimizer: object = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """Loads a checkpoint of any format into a model, and returns the model.

    The weights keep their stored dtypes. No code in the file is run. The model keeps its mode, so
    call `eval()` before it predicts.

    Args:
        model: Any model that `save` takes. A torch or NNX module is updated in place. For the other
            kinds, a new model is returned.
        path: A safetensors, torch, msgpack or npz file, or an Orbax folder. The format is found
            from the content.
        optimizer: Any optimizer that `save` takes. A `torch.optim` optimizer or an `nnx.Optimizer`
            is updated in place. For optax, a new state is returned.
        rename: A dict from the start of a stored name to the start of the model's name, such as
            `{"fc": "head.0"}`. A value of None leaves those entries out. It may also be a function
            from a weight's whole name to its new name.
        inputs: The arguments of one call of the model. Only a bound Linen module needs them, to
            show the types of its layers.

    Returns:
        The model, or the pair `(model, state)` if an optax state was given.

    Raises:
        ValueError: The file is damaged, or does not fit the model. The message lists everything
            that does not fit, and nothing is changed.
    """
    _check_order(model)
    return fitting.fit(files.read(path), os.fspath(path), model, optimizer, rename, inputs)


@overload
def transfer(
    source: object, target: Model, optimizers: None = None, **more: Unpack[_More]
) -> Model: ...
@overload
def transfer(
    source: object, target: object, optimizers: tuple[object, object], **more: Unpack[_More]
) -> Any: ...
def transfer(
    source: object,
    target: object,
    optimizers: tuple[object, object] | None = None,
    *,
    rename: Rename = None,
    inputs: Inputs = None,
) -> Any:
    """Copies one model's weights into another, as `save` and `load` would, but with no file.

    Args:
        source: The model to copy from, of any kind that `save` takes.
        target: The model to copy into, of any kind that `load` takes.
        optimizers: The pair of the source's optimizer and the target's, to copy their state too.
        rename: How the source's names map to the target's, as in `load`.
        inputs: The arguments of one call of the model. Only a bound Linen module needs them, to
            show the types of its layers.

    Returns:
        The target, or the pair `(target, state)` if the target's optimizer is an optax state.
    """
    if optimizers is not None and (type(optimizers) not in (tuple, list) or len(optimizers) != 2):
        raise TypeError("optimizers must be a pair: the source's, and the target's")
    first, second = optimizers or (None, None)
    stored = fitting.snapshot(source, first, inputs)
    return fitting.fit(stored, "the source", target, second, rename, inputs)


def rebuild(path: Location, host: str, *, rngs: object = None) -> Any:
    """Builds the model that a checkpoint describes, and loads its weights.

    You need none of the model's code, and no code in the file is run.

    ```python
    import xgnn

    xgnn.checkpoint.save(xgnn.torch.GCN(16, 32, num_layers=2), "gcn.safetensors")
    model = xgnn.checkpoint.rebuild("gcn.safetensors", "flax")
    model.eval()
    ```

    Args:
        path: A checkpoint that xgnn saved from a module made only of built-in layers. For `"flax"`,
            it may also be from a module that `xgnn.flax.from_torch` returned.
        host: The library to build the model for: `"torch"`, `"flax"` (NNX), `"linen"` or
            `"equinox"`.
        rngs: The `nnx.Rngs` that an NNX module uses for dropout. By default the seed is 0.

    Returns:
        The module. A Linen module is bound, and its `unbind()` gives the variables.
    """
    check_choice("host", host, host_names())
    stored, origin = files.read(path), os.fspath(path)
    model = configuration.blank_model(stored, origin, host, rngs)
    return fitting.fit(stored, origin, model, None, None, None)


publish(__name__)
