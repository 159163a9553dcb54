"""Reads and replaces the arrays of each kind of model, under their dotted names."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Weights, in_native_order
from xgnn.checkpoint.names import ancestors, owner_of
from xgnn.core.frameworks import framework_of, jax_namespace, torch_namespace
from xgnn.core.graph import Graph, map_arrays
from xgnn.core.record import Data
from xgnn.spec.hosting import adopt
from xgnn.spec.modules import host_of, spec_of
from xgnn.spec.widths import unknown_shapes, unresolved

# The outer level of Linen's variables, which is no part of a weight's name.
COLLECTIONS = ("params", "batch_stats")
# The dtypes that NumPy lacks cross over as integers of their width.
_EXTENDED = {"bfloat16": "int16", "float8_e4m3fn": "int8", "float8_e5m2": "int8"}


class Slots(NamedTuple):
    arrays: dict[str, Any]
    replace: Callable[[Weights], Any]  # takes all the arrays with shapes, and returns the model
    host: str | None
    buffers: list[str] | None


def is_instance(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def as_numpy(array: Any) -> NDArray[Any]:
    if framework_of(array) != "torch":
        return in_native_order(np.asarray(array))
    name = str(array.dtype).removeprefix("torch.")
    if name in _EXTENDED:
        bits = array.detach().view(getattr(sys.modules["torch"], _EXTENDED[name]))
        return np.asarray(as_numpy(bits).view(getattr(ml_dtypes, name)))
    return np.asarray(array.numpy(force=True))


def as_tensor(array: NDArray[Any]) -> Any:
    """It shares the array's memory where it can, and is only to be read."""
    torch, name = sys.modules["torch"], array.dtype.name
    array = np.require(array, requirements=["C", "A"])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array.view(_EXTENDED.get(name, name))).view(getattr(torch, name))


def _widened(old: Any, array: NDArray[Any]) -> NDArray[Any]:
    is_counter = array.dtype == np.int32 and str(old.dtype) == "torch.int64"  # narrowed by JAX
    return array.astype(np.int64) if is_counter else array


def is_abstract(array: Any) -> bool:
    """Whether it is only a shape and a dtype, as from `eval_shape`."""
    return is_instance(array, "jax", "ShapeDtypeStruct")


def like(old: Any, array: NDArray[Any]) -> Any:
    """A copy of `array` in the framework and the place of `old`."""
    array = np.array(array, order="C")
    if is_abstract(old):
        place = old.sharding
        if is_instance(getattr(place, "mesh", None), "jax.sharding", "AbstractMesh"):
            place = None if place.mesh.empty else place.spec  # the mesh in use has the devices
        return sys.modules["jax"].device_put(array, place)
    if framework_of(old) == "jax":
        return sys.modules["jax"].device_put(array, old.sharding if old.committed else None)
    return as_tensor(_widened(old, array)).to(old.device) if framework_of(old) else array


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """An argument of a model, with each thing in its containers changed."""
    if isinstance(value, Graph):
        return map_arrays(change, value)
    if isinstance(value, Data):
        return Data(**mapped(change, dict(vars(value))))
    if type(value) is dict:
        return {key: mapped(change, member) for key, member in value.items()}
    if isinstance(value, tuple | list):
        members = [mapped(change, member) for member in value]
        return type(value)(*members) if hasattr(value, "_fields") else type(value)(members)
    return change(value)


def in_framework(framework: str, value: Any, place: Any = None) -> Any:
    """An argument of a model, with every array in "torch" or "jax". `place` has torch's device."""
    value = mapped(lambda x: x if framework_of(x) in (None, framework) else as_numpy(x), value)
    return adopt(torch_namespace() if framework == "torch" else jax_namespace(), value, place)


def unwrapped(model: Any) -> Any:
    """The module inside the wrapper of `torch.compile`."""
    return getattr(model, "_orig_mod", model)


def _torch_slots(model: Any) -> Slots:
    module = unwrapped(model)
    tensors = module.state_dict(keep_vars=True)

    def replace(weights: Weights) -> Any:
        new = {n: as_tensor(_widened(x, weights[n])) for n, x in tensors.items() if n in weights}
        held = {identity(x): name for name, x in tensors.items()}
        if any(held.get(identity(x), name) != name for name, x in new.items()):
            # They are the model's own, in another order.
            new = {name: x.clone() for name, x in new.items()}
        # Optimizers hold the parameters themselves, so those stay and take the new values.
        for name, tensor in tensors.items():
            if name in new and not is_waiting(tensor) and tensor.dtype != new[name].dtype:
                tensor.grad = None
                tensor.data = tensor.data.to(new[name].dtype)
        module.load_state_dict(tensors | new)
        return model

    trained = {id(parameter) for parameter in module.parameters()}
    return Slots(tensors, replace, "torch", [n for n, x in tensors.items() if id(x) not in trained])


def _start_streams(model: Any) -> None:
    """Gives a seed to each random stream that `nnx.eval_shape` left without one."""
    import jax
    from flax import nnx

    for seed, (_, variable) in enumerate(nnx.iter_graph(model)):
        if isinstance(variable, nnx.RngState) and is_abstract(old := variable.get_value()):
            if isinstance(variable, nnx.RngKey):
                variable.set_value(jax.random.split(jax.random.key(seed), old.shape))
            else:
                variable.set_value(jax.numpy.zeros(old.shape, old.dtype))


def _nnx_slots(model: Any) -> Slots:
    from flax import nnx

    state = nnx.to_flat_state(nnx.state(model, nnx.Not(nnx.Any(nnx.RngState, nnx.Intermediate))))
    paths = {".".join(map(str, path)): path for path, _ in state}
    found = dict(zip(paths, (x for _, x in state), strict=True))
    arrays = {n: x.get_value() if isinstance(x, nnx.Variable) else x for n, x in found.items()}

    def replace(weights: Weights) -> Any:
        new = {path: like(arrays[n], weights[n]) for n, path in paths.items() if n in weights}
        nnx.update(model, nnx.from_flat_state(new))
        _start_streams(model)
        return model

    return Slots(
        arrays, replace, "flax", [n for n, x in found.items() if not isinstance(x, nnx.Param)]
    )


def _mapping_slots(model: Mapping[Any, Any]) -> Slots:
    def inner(prefix: str, key: Any, value: Any) -> str:
        is_collection = not prefix and key in COLLECTIONS and isinstance(value, Mapping)
        return "" if is_collection else f"{prefix}.{key}" if prefix else str(key)

    def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
        if not isinstance(tree, Mapping):
            yield name, tree
            return
        for key, value in tree.items():
            yield from leaves(value, inner(name, key, value))

    def rebuilt(tree: Any, name: str, weights: Weights) -> Any:
        if not isinstance(tree, Mapping):
            return like(tree, weights[name]) if name in weights else tree
        kind: Any = type(tree)
        return kind({k: rebuilt(v, inner(name, k, v), weights) for k, v in tree.items()})

    found: dict[str, Any] = {}
    for name, array in leaves(model, ""):
        if name in found:
            raise ValueError(f"two of the model's entries would both be named {name!r}")
        found[name] = array
    slots = Slots(found, lambda weights: rebuilt(model, "", weights), None, None)
    if not any(isinstance(model.get(key), Mapping) for key in COLLECTIONS):
        return slots
    trained = dict(leaves(model.get("params", {}), ""))
    return slots._replace(host="linen", buffers=[name for name in found if name not in trained])


def _linen_slots(bound: Any) -> Slots:
    module, variables = bound.unbind()
    slots = _mapping_slots(variables)
    return slots._replace(replace=lambda weights: module.bind(slots.replace(weights)))


def waiting(model: Any) -> list[tuple[str, Any]]:
    """The layers that do not know a width yet, each with the prefix of its weights' names."""
    named: Any = []
    if host_of(model) == "torch.nn":
        named = [
            (f"{name}.".lstrip("."), layer) for name, layer in unwrapped(model).named_modules()
        ]
    elif host_of(model) == "flax.nnx":
        nodes = sys.modules["flax.nnx"].iter_graph(model)
        named = [("".join(f"{key}." for key in path), x) for path, x in nodes if host_of(x)]
    return [(name, x) for name, x in named if spec_of(x) is not None and unknown_shapes(x.spec)]


def is_waiting(array: Any) -> bool:
    is_lazy = is_instance(array, "torch.nn.parameter", "UninitializedTensorMixin")
    return is_lazy or is_instance(array, "xgnn.flax.host", "UnknownWidth")


def _unchecked_slots(model: Any) -> Slots:
    if host_of(model) == "torch.nn":
        return _torch_slots(model)
    if host_of(model) == "flax.nnx":
        return _nnx_slots(model)
    if host_of(model) == "flax.linen" and model.scope is not None:
        return _linen_slots(model)
    if isinstance(model, Mapping) and not is_instance(model, "flax.nnx", "State"):
        return _mapping_slots(model)
    raise TypeError(
        f"the model has type {type(model).__name__}; expected a torch module or state dict, an "
        "NNX module, or the variables that a Linen module's init returns, alone or bound to it"
    )


def names_of(model: Any) -> list[str]:
    return list(_unchecked_slots(model).arrays)


def slots_of(model: Any) -> Slots:
    slots = _unchecked_slots(model)
    for name, array in slots.arrays.items():
        if is_waiting(array) or is_abstract(array):
            continue
        if getattr(array, "is_meta", False):
            raise TypeError(
                f"entry {name!r} is on the meta device; give it memory with model.to_empty(...)"
            )
        if framework_of(array) is None and not isinstance(array, np.ndarray):
            raise TypeError(f"entry {name!r} has type {type(array).__name__}; expected an array")
        if framework_of(array) == "torch" and array.layout != sys.modules["torch"].strided:
            raise TypeError(
                f"entry {name!r} is {array.layout}; expected a dense tensor. To leave a buffer "
                "out, register it with persistent=False"
            )
    return slots


def identity(array: Any) -> Any:
    """Equal for tied weights. A state dict holds a new view of a torch parameter for each name."""
    if framework_of(array) == "torch" and not is_waiting(array) and array.numel():
        return array.device, array.data_ptr(), array.shape, array.stride(), array.dtype
    return id(array)


def _check_has_run(model: Any, arrays: Mapping[str, Any]) -> None:
    """Some lazy layers may never be called. If no innermost layer has its shapes, none was."""
    lazy = [name for name, array in arrays.items() if is_waiting(array)]
    owners = {owner_of(name) for name in arrays}
    outer = {owner_of(path) for owner in owners for path in ancestors(owner)}
    if lazy and owners - outer <= set(map(owner_of, lazy)):
        if layers := waiting(model):
            raise unresolved(layers[0][1].spec, "saving it")
        raise ValueError(f"{lazy[0]} has no shape yet; call the model once before saving it")


def weights_of(model: Any) -> Weights:
    """Without those of lazy layers that have not run, which have no shape."""
    arrays = slots_of(model).arrays
    _check_has_run(model, arrays)
    if abstract := [name for name, array in arrays.items() if is_abstract(array)]:
        raise TypeError(f"entry {abstract[0]!r} is abstract, and has no values; load weights first")
    arrays = {name: array for name, array in arrays.items() if not is_waiting(array)}
    converted = {identity(array): as_numpy(array) for array in arrays.values()}
    # In JAX, sharing memory means no tie: it reuses equal constants.
    return {
        name: converted[id(x)].view() if framework_of(x) == "jax" else converted[identity(x)]
        for name, x in arrays.items()
    }
