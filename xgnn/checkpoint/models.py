"""Reads and replaces the weights of each kind of model, under PyG's dotted names."""

import copy
import difflib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeVar, cast

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.files import Weights
from xgnn.ops.frameworks import framework_of
from xgnn.spec.modules import host_of, spec_of
from xgnn.spec.widths import stored_width, unknown_shapes, unresolved

Model = TypeVar("Model")

# The outer level of Linen's variables, which is no part of a weight's name.
_COLLECTIONS = ("params", "batch_stats")


class Slots(NamedTuple):
    arrays: dict[str, Any]
    replace: Callable[[dict[str, Any]], Any]  # takes all the arrays, and returns the model


def _is_instance(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _torch_slots(model: Any) -> Slots:
    module = getattr(model, "_orig_mod", model)  # inside torch.compile's wrapper
    tensors = module.state_dict(keep_vars=True)

    def replace(arrays: dict[str, Any]) -> Any:
        # Optimizers hold the parameters themselves, so those stay and take the new values.
        for name, tensor in tensors.items():
            if tensor.dtype != arrays[name].dtype:
                tensor.grad = None
                tensor.data = tensor.data.to(arrays[name].dtype)
        module.load_state_dict(arrays)
        return model

    return Slots(tensors, replace)


def _nnx_slots(model: Any) -> Slots:
    from flax import nnx

    state = nnx.to_flat_state(nnx.state(model, nnx.Not(nnx.Any(nnx.RngState, nnx.Intermediate))))
    paths = {".".join(map(str, path)): path for path, _ in state}

    def replace(arrays: dict[str, Any]) -> Any:
        nnx.update(model, nnx.from_flat_state({paths[name]: x for name, x in arrays.items()}))
        return model

    values = [x.get_value() if isinstance(x, nnx.Variable) else x for _, x in state]
    return Slots(dict(zip(paths, values, strict=True)), replace)


def _mapping_slots(model: Mapping[Any, Any]) -> Slots:
    def inner(prefix: str, key: Any, value: Any) -> str:
        is_collection = not prefix and key in _COLLECTIONS and isinstance(value, Mapping)
        return "" if is_collection else f"{prefix}.{key}" if prefix else str(key)

    def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(tree, Mapping):
            yield name, tree
            return
        for key, value in tree.items():
            yield from leaves(value, inner(name, key, value))

    def rebuilt(tree: Any, name: str, arrays: dict[str, Any]) -> Any:
        if not isinstance(tree, Mapping):
            return arrays[name]
        kind: Any = type(tree)
        return kind({k: rebuilt(v, inner(name, k, v), arrays) for k, v in tree.items()})

    found: dict[str, Any] = {}
    for name, array in leaves(model, ""):
        if name in found:
            raise ValueError(f"two of the model's entries would both be named {name!r}")
        found[name] = array
    return Slots(found, lambda arrays: rebuilt(model, "", arrays))


def _waiting(model: Any) -> list[tuple[str, Any]]:
    """The layers that do not know a width yet, each with the prefix of its weights' names."""
    named: Any = []
    if host_of(model) == "torch.nn":
        modules = getattr(model, "_orig_mod", model).named_modules()
        named = [(f"{name}.".lstrip("."), layer) for name, layer in modules]
    elif host_of(model) == "flax.nnx":
        nodes = sys.modules["flax.nnx"].iter_graph(model)
        named = [("".join(f"{key}." for key in path), x) for path, x in nodes if host_of(x)]
    return [(name, x) for name, x in named if spec_of(x) is not None and unknown_shapes(x.spec)]


def _resolved(model: Model, weights: Weights, origin: str) -> Model:
    for prefix, layer in _waiting(model):
        if (width := stored_width(layer.spec, weights, prefix)) is None:
            missing = prefix + next(iter(unknown_shapes(layer.spec)))
            raise ValueError(f"the weights of {origin} do not fit the model:\n  missing: {missing}")
        layer.resolve_width(width)
    return model


def _slots(model: Any) -> Slots:
    if waiting := _waiting(model):
        raise unresolved(waiting[0][1].spec, "saving it")
    if host_of(model) == "torch.nn":
        slots = _torch_slots(model)
    elif host_of(model) == "flax.nnx":
        slots = _nnx_slots(model)
    elif isinstance(model, Mapping) and not _is_instance(model, "flax.nnx", "State"):
        slots = _mapping_slots(model)
    else:
        raise TypeError(
            f"the model has type {type(model).__name__}; expected a torch module or state dict, an "
            "NNX module, or the variables that a Linen module's init returns"
        )
    for name, array in slots.arrays.items():
        if _is_instance(array, "jax", "ShapeDtypeStruct"):
            raise TypeError(f"entry {name!r} is abstract; build the model without eval_shape")
        if framework_of(array) is None and not isinstance(array, np.ndarray):
            raise TypeError(f"entry {name!r} has type {type(array).__name__}; expected an array")
    return slots


def _to_numpy(array: Any) -> NDArray[Any]:
    if framework_of(array) != "torch":
        return np.asarray(array)
    torch = sys.modules["torch"]
    if array.dtype == torch.bfloat16:
        return np.asarray(_to_numpy(array.detach().view(torch.int16)).view(ml_dtypes.bfloat16))
    return np.asarray(array.numpy(force=True))


def _like(old: Any, array: NDArray[Any]) -> Any:
    """A copy of `array` in the framework and the place of `old`."""
    array = np.array(array, order="C")
    if framework_of(old) == "jax":
        return sys.modules["jax"].device_put(array, old.sharding if old.committed else None)
    if framework_of(old) is None:
        return array
    torch = sys.modules["torch"]
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16).to(old.device)
    if array.dtype == np.int32 and old.dtype == torch.int64:  # a counter that JAX had narrowed
        array = array.astype(np.int64)
    return torch.from_numpy(array).to(old.device)


def _is_float(dtype: Any) -> bool:
    return "float" in str(dtype)


def _mismatches(arrays: dict[str, Any], weights: Weights) -> Iterator[str]:
    extra = [name for name in weights if name not in arrays]
    for name, old in arrays.items():
        if name not in weights:
            near = difflib.get_close_matches(name, extra, 1)
            yield f"missing: {name}" + (f" (there is {near[0]})" if near else "")
            continue
        new = weights[name]
        if tuple(old.shape) != new.shape:
            yield f"{name}: shape {list(new.shape)}, but the model has {list(old.shape)}"
        elif _is_float(old.dtype) != _is_float(new.dtype):
            yield f"{name}: dtype {new.dtype}, but the model has {old.dtype}"
        elif framework_of(old) == "jax":
            kept = sys.modules["jax"].dtypes.canonicalize_dtype(new.dtype)
            if kept != new.dtype and (_is_float(kept) or (new.astype(kept) != new).any()):
                yield f"{name}: dtype {new.dtype}, which JAX keeps only with jax_enable_x64"
    yield from (f"not in the model: {name}" for name in extra)


def _identity(array: Any) -> Any:
    """Equal for tied weights. A state dict holds a new view of a torch parameter for each name."""
    if framework_of(array) == "torch" and array.numel():
        return array.device, array.data_ptr(), array.shape, array.stride(), array.dtype
    return id(array)


def _with_ties(arrays: dict[str, Any], weights: Weights) -> Weights:
    """torch lists a tied weight under each of its names, and Flax under one."""
    used = {id(weights[name]) for name in arrays if name in weights}
    found = {name: x for name, x in weights.items() if name in arrays or id(x) not in used}
    by_identity = {_identity(x): weights[name] for name, x in arrays.items() if name in weights}
    for name, x in arrays.items():
        if framework_of(x) == "torch" and _identity(x) in by_identity:
            tied = by_identity[_identity(x)]
            if found.setdefault(name, tied) is not tied and found[name].tobytes() != tied.tobytes():
                raise ValueError(
                    f"{name} is tied to another weight in the model, but the two differ"
                )
    return found


def weights_of(model: Any) -> Weights:
    arrays = _slots(model).arrays
    converted = {_identity(array): _to_numpy(array) for array in arrays.values()}
    # In JAX, sharing memory means no tie: it reuses equal constants.
    return {
        name: converted[id(x)].view() if framework_of(x) == "jax" else converted[_identity(x)]
        for name, x in arrays.items()
    }


def with_weights(model: Model, weights: Weights, origin: str) -> Model:
    if _waiting(model):  # on a copy first, so that a mismatch leaves the widths unknown
        with_weights(_resolved(copy.deepcopy(model), weights, origin), weights, origin)
        _resolved(model, weights, origin)
    slots = _slots(model)
    weights = _with_ties(slots.arrays, weights)
    if problems := list(_mismatches(slots.arrays, weights)):
        raise ValueError("\n  ".join([f"the weights of {origin} do not fit the model:", *problems]))
    arrays = {name: _like(old, weights[name]) for name, old in slots.arrays.items()}
    return cast(Model, slots.replace(arrays))
