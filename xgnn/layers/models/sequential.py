"""A network written as a list of steps."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from xgnn.spec import Layer, Part, Parts, Shard, batch_for, called, takes_batch_after, with_batch
from xgnn.spec.options import set_option


class Step(NamedTuple):
    """The name of a part of a `Sequential`, and those of the values that it takes and gives."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def _names(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if not all(name.isidentifier() for name in names):
        raise ValueError(f"{text!r} is not a list of names, such as 'x, edge_index'")
    return names


def _with_named_batch(step: Part, inputs: Sequence[str], values: Mapping[str, object]) -> Any:
    """A convolution or a model takes its batch only as a keyword."""
    named = {name: values[name] for name in inputs if name in ("batch", "batch_size")}
    others = [values[name] for name in inputs if name not in named]
    if takes_batch_after(step, len(others)):
        return called(step, *others, **named)
    return called(step, *[values[name] for name in inputs])


class Sequential(Layer):
    """Runs layers and functions in turn, and passes values between them by name.

    ```python
    Sequential("x, edge_index", [(GCNConv(16, 32), "x, edge_index -> x"), ops.relu])
    ```

    Call it with the arguments that `input_args` names. It returns the outputs of the last step.

    Args:
        input_args: The names of the call's arguments, such as `"x, edge_index"`. If `batch` is
            among them, a step gets it by naming it, as in `"x, edge_index, batch -> x"`. Otherwise
            a call may give `batch` and `batch_size` as keywords, which go to the norms in the
            steps.
        modules: The steps, as a list or as a dict by name. A step is a pair of a layer or a
            function and a description `"inputs -> outputs"`. A layer or a function alone takes and
            replaces the outputs of the step before.
    """

    composite = True

    input_args: str
    modules: Sequence[Any] | Mapping[str, Any]

    def __post_init__(self) -> None:
        if not self.modules:
            raise ValueError("modules is empty; expected at least one step")
        arguments, steps = _names(self.input_args), []
        known, outputs = set(arguments), arguments[:1]
        for name, entry in self._entries().items():
            inputs = outputs
            if isinstance(entry, tuple | list):
                sides = entry[1].replace("→", "->").split("->") if len(entry) == 2 else []
                if len(sides) != 2:
                    raise ValueError(f"step {name} needs a description like 'x, edge_index -> x'")
                inputs, outputs = _names(sides[0]), _names(sides[1])
            if unknown := [value for value in inputs if value not in known]:
                raise ValueError(f"step {name} takes {unknown[0]}, which nothing before it gives")
            known.update(outputs)
            steps.append(Step(name, inputs, outputs))
        set_option(self, "takes_batch", "batch" not in arguments)
        set_option(self, "_plan", (arguments, tuple(steps)))

    def _entries(self) -> Mapping[str, object]:
        if isinstance(self.modules, Mapping):
            return self.modules
        return {f"module_{place}": entry for place, entry in enumerate(self.modules)}

    def parts(self) -> dict[str, object]:
        return {n: e[0] if isinstance(e, tuple | list) else e for n, e in self._entries().items()}

    def forward(self, m: Parts, *args: Any, **kwargs: Any) -> Any:
        arguments, steps = self._plan  # type: ignore[attr-defined]
        down = [kwargs.pop(n, None) if self.takes_batch else None for n in ("batch", "batch_size")]
        if len(args) > len(arguments) or sorted(kwargs) != sorted(arguments[len(args) :]):
            raise TypeError(f"this Sequential takes exactly the arguments {self.input_args}")
        values = dict(zip(arguments, args, strict=False)) | kwargs
        if self.takes_batch:
            for edges in [value for value in values.values() if isinstance(value, Shard)]:
                down[0] = batch_for(edges, down[0])
        for name, inputs, outputs in steps:
            step, given = getattr(m, name), [values[value] for value in inputs]
            if "batch" in inputs:  # the step is given that one, such as a pool's
                out = _with_named_batch(step, inputs, values)
            else:
                out = with_batch(step, given[0], *down, *given[1:])
            values.update(zip(outputs, [out] if len(outputs) == 1 else out, strict=True))
        return out
