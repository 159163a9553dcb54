"""A spec's methods other than `forward`, and the values that one call leaves for a later one."""

from collections.abc import Callable
from typing import TypeVar

from xgnn.spec.layer import Layer

Method = TypeVar("Method", bound=Callable[..., object])

KEPT = "_xgnn_kept_"  # the start of each attribute in which `m.keep_value` leaves a value


def method(function: Method) -> Method:
    """Decorates a spec's method `name(self, m, ...)`, so that its modules have the method too.

    A user calls `module.name(...)`, without `m`. The call takes the same keywords for the mode, the
    random numbers and the state as a call of the module does.

    Inside the spec, call the method as `m.name(...)`, so that a subclass of the module can override
    it. A subclass of the spec that overrides it needs no decorator.
    """
    if function.__name__ == "forward" or function.__name__.startswith("_"):
        raise ValueError(f"@method is for a public method beside forward, not {function.__name__}")
    vars(function)["is_module_method"] = True
    return function


def methods_of(spec_type: type[Layer]) -> tuple[str, ...]:
    """The names that the spec's class or one of its bases has marked with `method`."""
    return spec_type._method_names


def check_methods(spec_type: type[Layer], base: type) -> None:
    """Refuses a method that would hide a member of a host's base class, or be hidden by one."""
    for name in methods_of(spec_type):
        if hasattr(base, name):
            raise TypeError(
                f"method {name!r} of {spec_type.__name__} has a name that the modules of "
                f"{base.__module__.rpartition('.')[0]} use; give it another"
            )


def nothing_kept(spec: Layer, name: str, reason: str, instead: str) -> ValueError:
    return ValueError(
        f"{type(spec).__name__} has no {name} from an earlier call. {reason}; {instead}"
    )
