"""A torch model as a `flax.nnx.Module`. See docs/from-torch.md."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from xgnn.flax.modules import Stream, WithMode, check_rngs, next_key_of
from xgnn.porting import program
from xgnn.porting.passes.graph_counts import graph_counts
from xgnn.porting.program import Blueprint, ConversionError, Program
from xgnn.porting.running.inputs import given_values
from xgnn.porting.running.interpreter import run
from xgnn.porting.running.state import dtype_named
from xgnn.porting.storage import blueprint_from, described
from xgnn.spec.jax_host import call_mode, in_jax
from xgnn.spec.options import check_count


class Frozen(nnx.Variable[jax.Array]):
    """The variable for a parameter that had `requires_grad=False` in torch.

    It is not an `nnx.Param`, so `nnx.grad` and `nnx.Optimizer` pass over it.
    """


class Constant(nnx.Variable[jax.Array]):
    """A tensor that the torch model holds outside its `state_dict`, so it is not a weight."""


_VARIABLES: dict[str, Any] = {
    program.PARAMETER: nnx.Param,
    program.FROZEN: Frozen,
    program.BUFFER: nnx.BatchStat,
    program.CONSTANT: Constant,
}


class Part(WithMode):
    """One module inside a converted model, with its arrays and its children as attributes.

    It can be indexed, as a `ModuleList` or a `ModuleDict` can. Only the whole model can be called.
    """

    def __init__(self, deterministic: bool) -> None:
        self.deterministic = deterministic

    def __getitem__(self, key: int | str) -> Any:
        count = sum(name.isdigit() for name in vars(self))
        name = str(key + count if isinstance(key, int) and key < 0 else key)
        if name not in vars(self):
            raise (IndexError if isinstance(key, int) else KeyError)(key)
        return getattr(self, name)


class Converted(Part):
    """A torch model that runs in JAX: the NNX module that `from_torch` returns.

    Call it with the arguments of the torch model's `forward`, as JAX or NumPy arrays. Its weights
    are attributes under their torch names, such as `model.convs[0].lin.weight`. It starts in the
    mode that the torch model was in, and follows `train()`, `eval()` and `nnx.view`.

    If the model takes its arrays as separate arguments, a call may add `node_mask=`: booleans of
    shape `[nodes]` that are false for padded nodes. Without that or a `batch`, every node is real.
    """

    def __init__(
        self, blueprint: Blueprint, arrays: Mapping[str, Any], rngs: nnx.Rngs | None = None
    ) -> None:
        check_rngs(rngs)
        super().__init__("" in blueprint.resting)
        self._blueprint = nnx.static(blueprint)
        self._capacities: tuple[tuple[str, int], ...] = nnx.static(())
        self._stream = Stream(nnx.Rngs(0) if rngs is None else rngs)
        for path, first in list(blueprint.modules.items())[1:]:
            self._hold(path, self._at(first) if first != path else Part(path in blueprint.resting))
        for slot in blueprint.slots:
            variable = _VARIABLES[slot.kind](arrays[slot.names[0]])
            for name in slot.names:
                self._hold(name, variable)

    def _at(self, path: str) -> Any:
        return functools.reduce(getattr, path.split(".") if path else (), self)

    def _hold(self, path: str, value: object) -> None:
        owner, _, name = path.rpartition(".")
        if getattr(self._at(owner), name, value) is not value:
            raise ConversionError(f"{path} has a name that an NNX module uses; rename it")
        setattr(self._at(owner), name, nnx.data(value))

    @property
    def capacities(self) -> dict[str, int]:
        """The largest value that each data-dependent size may have under `jit`, by its name.

        Such a size is one that the model reads from an array, such as the number of graphs in
        `int(batch.max()) + 1`. It is named after the function that reads it, or after the argument
        that gives it. If `batch` comes in a `Data` that has `num_graphs`, that number replaces the
        default capacity in that call.
        """
        defaults = [pair for own in self._blueprint.programs() for pair in own.capacities.items()]
        return dict(sorted(defaults)) | dict(self._capacities)

    def _size_names(self) -> Iterator[str]:
        for own in self._blueprint.programs():
            yield from own.capacities
            yield from (step.args["name"] for step in own.steps if step.op == "item")

    def set_capacities(self, **capacities: int) -> None:
        """Changes some of the `capacities`, as in `set_capacities(global_add_pool=64)`.

        Args:
            **capacities: The new capacity for each name. A call with a smaller size is padded to
                it, and a call with a larger size raises an error.
        """
        known = sorted(set(self._size_names()) - {""})
        for name, capacity in capacities.items():
            if name not in known:
                raise ValueError(
                    f"the model has no size {name}; it has {', '.join(known) or 'none'}"
                )
            check_count(name, capacity)
        self._capacities = nnx.static(tuple(sorted((dict(self._capacities) | capacities).items())))

    def _resting(self) -> tuple[str, ...]:
        """The paths of the modules that are in evaluation mode."""
        paths = dict.fromkeys(self._blueprint.modules.values())
        mode = call_mode.get()  # of a built-in layer that holds this one
        return tuple(p for p in paths if (self._at(p).deterministic if mode is None else mode))

    def _program(self) -> Program:
        found = self._blueprint.modes.get(resting := self._resting())
        if found is None:
            raise ConversionError(
                f"only some modules are in evaluation mode, such as {resting[0] or 'the model'}; "
                "put the torch model's modules in those modes, and convert it again"
            )
        if isinstance(found, str):
            raise ConversionError(found)
        return found

    def __call__(self, *args: object, **kwargs: object) -> Any:
        own, (values, fields) = self._program(), given_values(self._blueprint, args, kwargs)
        capacities = self.capacities | graph_counts(own, values) | dict(self._capacities)
        arrays = {name: self._at(name).get_value() for name in own.arrays}
        result, updates = run(own, arrays, values, fields, capacities, next_key_of(self._stream))
        for name, value in updates.items():
            self._at(name).set_value(jax.lax.stop_gradient(value))
        return result


def description_of(model: Converted) -> dict[str, Any]:
    constants = {name: np.asarray(model._at(name)[...]) for name in model._blueprint.constants}
    blueprint = dataclasses.replace(model._blueprint, constants=constants, resting=model._resting())
    return described(blueprint) | {"capacities": dict(model._capacities)}


def rebuilt(
    description: Mapping[str, Any], weights: Mapping[str, np.ndarray], rngs: nnx.Rngs | None
) -> Converted:
    """A model of zeros for a checkpoint to fill.

    Its shapes must be those of the stored weights, so that a corrupt description cannot ask for
    more memory.
    """
    blueprint = blueprint_from(description)
    arrays: dict[str, Any] = in_jax(dict(blueprint.constants))
    for names, kind, shape, dtype in blueprint.slots:
        if kind != program.CONSTANT:
            if not any(name in weights and weights[name].shape == shape for name in names):
                raise ValueError(f"the weights have no {names[0]} of shape {list(shape)}")
            arrays[names[0]] = jnp.zeros(shape, dtype_named(dtype))
    model = Converted(blueprint, arrays, rngs)
    model.set_capacities(**description["capacities"])
    return model


def from_torch(
    model: object, /, *args: object, rngs: nnx.Rngs | None = None, **kwargs: object
) -> Converted:
    """Converts a torch model to an NNX module that computes the same, with copies of its weights.

    The result runs on graphs of any size and on padded batches, works under `jit`, `grad` and
    `vmap`, and no longer needs torch. Its arrays have the names of the torch model's `state_dict`.
    Before it is returned, its outputs, gradients and buffers are compared with torch's on the
    example. The torch model is not changed.

    ```python
    import numpy as np
    import torch
    import torch_geometric.nn
    import xgnn

    x, edge_index = torch.randn(3, 16), torch.tensor([[0, 1, 2, 2], [1, 2, 0, 1]])
    model = torch_geometric.nn.SAGEConv(16, 8)

    twin = xgnn.flax.from_torch(model, x, edge_index)
    out = twin(x.numpy(), edge_index.numpy())
    assert np.allclose(out, model(x, edge_index).detach(), atol=1e-5)
    ```

    Args:
        model: A `torch.nn.Module`. It may hold xgnn's layers, PyG's, your own, and ordinary torch
            code.
        *args: The arguments of an example call, without padding. They may be tensors, numbers, a
            `Data`, or tuples, lists and dicts of these. A small example converts fastest.
        rngs: The random numbers for dropout. By default it is `nnx.Rngs(0)`.
        **kwargs: The keywords of the example call.

    Raises:
        ConversionError: If JAX cannot compute what the model does, or if the two differ on the
            example. The message names the operation, the line and the way out.
    """
    from xgnn.porting.tracing.conversion import converted  # which imports torch

    return Converted(*converted(model, args, kwargs), rngs)
