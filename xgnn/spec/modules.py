"""What a part is: a spec, a module generated from one, or a native module."""

import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from xgnn.spec.hosts import Host, host_of as host_of
from xgnn.spec.layer import Function, Layer
from xgnn.spec.slots import joined
from xgnn.spec.widths import unknown_shapes


def spec_of(part: Any) -> Any:
    """Returns the spec behind a module or a live part, or None if it has none.

    A spec is returned unchanged.
    """
    if part is None or isinstance(part, Layer):
        return part
    return part.spec if hasattr(type(part), "runs_a_spec") else None


def is_generated(part: object) -> bool:
    """Tells whether `part` is a module that xgnn generated from a spec, and no user's subclass."""
    return "runs_only_a_spec" in vars(type(part))


def is_untouched(part: Any) -> bool:
    """Tells whether calling a live part would run its spec and nothing else, such as a hook.

    If so, the layer that owns the part may skip the call, and use the part's weights directly.
    """
    return hasattr(type(part), "is_untouched") and part.is_untouched()


def is_overridden(m: Any, method: Callable[..., object]) -> bool:
    """Tells whether a subclass or a user has replaced a spec's `method` on the module `m`.

    If so, a shortcut must not skip the method.
    """
    name = method.__name__
    if getattr(type(spec_of(m)), name) is not method or name in m.__dict__:
        return True
    if is_generated(m) or not hasattr(type(m), "runs_only_a_spec"):
        return False
    generated = next(cls for cls in type(m).__mro__ if "runs_only_a_spec" in vars(cls))
    return getattr(type(m), name) is not getattr(generated, name)


def takes(part: object, name: str) -> bool:
    """Tells whether the call of a spec, a module or a function has an argument called `name`."""
    try:
        return name in inspect.signature(_call_of(spec_of(part) or part)).parameters
    except (TypeError, ValueError):  # no function, or a built-in one
        return False


def _call_of(part: Any) -> Any:
    is_module = hasattr(type(part), "runs_a_spec") and not hasattr(part, "forward")
    return part.__call__ if is_module else getattr(part, "forward", part)


def _room(function: Callable[..., object]) -> int:
    """The most arguments that the keywords `batch` and `batch_size` may follow; or -1."""
    signature = inspect.signature(function)
    for count in range(len(signature.parameters) + 2):
        try:
            signature.bind_partial(*[None] * count, batch=None, batch_size=None)
        except TypeError:
            return count - 1
    return sys.maxsize


def room_for_batch(spec_type: type[Layer]) -> int:
    """`_room` after `m`. The class keeps it, where `torch.compile` reads it as a constant."""
    if "_room_for_batch" not in vars(spec_type):
        type.__setattr__(spec_type, "_room_for_batch", _room(spec_type.forward) - 2)
    room: int = vars(spec_type)["_room_for_batch"]
    return room


def takes_batch_after(part: object, count: int) -> bool:
    """Tells whether a part takes the keywords `batch` and `batch_size` after `count` arguments.

    It does not if those arguments already include a batch, or if a subclass's own `forward` lacks
    the keywords.
    """
    spec = spec_of(part)
    if spec is None or not spec.takes_batch or count > room_for_batch(type(spec)):
        return False
    return part is spec or is_untouched(part) or count <= _room(_call_of(part))


def with_modules(part: object, change: Callable[[Host[Any], Any], object]) -> Any:
    """A copy of a part or an option, with generated modules as specs and native ones changed."""
    if isinstance(part, Layer) or is_generated(part):
        copied = copy.copy(spec_of(part))
        vars(copied).update(with_modules(vars(copied), change))
        return copied
    if host := host_of(part):
        return change(host, part)
    if isinstance(part, Mapping):
        return {key: with_modules(member, change) for key, member in part.items()}
    if type(part) is list or type(part) is tuple:
        return type(part)(with_modules(member, change) for member in part)
    return part


def copy_of(part: object) -> Any:
    """Returns a copy of a part or an option that shares no weights with the original."""
    return with_modules(part, lambda host, module: host.copy_of(module))


def parts_in(spec: Layer, path: str) -> Iterator[tuple[str, Any]]:
    """The spec's own parts by path, with the members of its lists and dicts."""
    for name, part in spec.all_parts().items():
        if host_of(part) or not isinstance(part, list | tuple | Mapping):
            yield joined(path, name), part
        else:
            members = part.items() if isinstance(part, Mapping) else enumerate(part)
            yield from ((joined(path, name, key), member) for key, member in members)


def set_member(parts: Mapping[str, Any], path: str, member: object) -> None:
    """Replaces a member of a list or dict of parts, by its path from `parts_in`, if it is one."""
    name, _, key = path.partition(".")
    if key:
        parts[name][int(key) if isinstance(parts[name], list) else key] = member


def _only_spec(module: object) -> Layer | None:
    """The spec of a module that runs nothing else."""
    return spec_of(module) if isinstance(module, Layer) or is_generated(module) else None


def _is_as_built(path: str, spec: Layer, members: Mapping[str, object]) -> bool:
    """Whether each part is still what the spec made it, but for a width that it has found."""
    for name, part in parts_in(spec, path):
        if part is None and name in members:
            return False  # a user has put a module there
        part = Function(part) if callable(part) and not host_of(part) else spec_of(part)
        if part is None or (name not in members and isinstance(part, Function)):
            continue
        if (held := _only_spec(members.get(name))) is None or type(held) is not type(part):
            return False
        is_same = unknown_shapes(part) or repr(part) == repr(held)
        if not is_same or not _is_as_built(name, held, members):
            return False
    return True


def is_as_built(members: Mapping[str, object]) -> bool:
    """Whether the spec of a model with these modules by path says all that the model is."""
    root = _only_spec(members.get(""))
    return root is not None and _is_as_built("", root, members)
