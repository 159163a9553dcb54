"""The arrays of a torch model, under the names of its `state_dict`."""

from collections import defaultdict

from torch import Tensor, nn

from xgnn.porting.program import BUFFER, CONSTANT, FROZEN, PARAMETER, Slot
from xgnn.porting.tracing.lines import Refusal
from xgnn.spec.arrays import is_waiting
from xgnn.torch_bridge.launch import name_of as dtype_name


def _kind(x: Tensor) -> str:
    if not isinstance(x, nn.Parameter):
        return BUFFER
    return PARAMETER if x.requires_grad else FROZEN


class Holdings:
    """A model's tensors. It refuses a `state_dict` that is not just the parameters and buffers.

    Attributes:
        tensors: each parameter and buffer, by its first name.
        slots: their descriptions by the same names, and those of the constants that traces have
            met.
    """

    def __init__(self, model: nn.Module) -> None:
        self.tensors: dict[str, Tensor] = dict([*model.named_parameters(), *model.named_buffers()])
        for name, x in self.tensors.items():
            if is_waiting(x) or x.is_meta:
                raise Refusal(f"{name} has no values yet", "Call the model once, or load it.", [])
        saved: dict[int, list[str]] = defaultdict(list)
        for name, x in model.state_dict(keep_vars=True).items():
            saved[id(x)].append(name)
        self.slots: dict[str, Slot] = {}
        self.constants: dict[str, Tensor] = {}
        for name, x in self.tensors.items():
            names = saved.pop(id(x), [])
            if names[:1] not in ([], [name]) or (not names and isinstance(x, nn.Parameter)):
                saved[id(x)] = [name]
            self._add(names or [name], _kind(x) if names else CONSTANT, x)
        if saved:
            raise Refusal(
                f"its state_dict does not hold {next(iter(saved.values()))[0]} as the module does",
                "Remove the hook or the extra state that changes the state_dict.",
                [],
            )

    def _add(self, names: list[str], kind: str, x: Tensor) -> None:
        self.slots[names[0]] = Slot(tuple(names), kind, tuple(x.shape), dtype_name(x.dtype))
        if kind == CONSTANT:
            self.constants[names[0]] = x

    def constant(self, x: Tensor) -> str:
        """The name for a tensor that the model holds in any other way, or makes from numbers."""
        for name, known in self.constants.items():
            is_alike = (known.shape, known.dtype, known.device) == (x.shape, x.dtype, x.device)
            if name not in self.tensors and is_alike and known.equal(x):
                return name
        self._add([name := f"constant_{len(self.constants)}_"], CONSTANT, x.detach())
        return name
