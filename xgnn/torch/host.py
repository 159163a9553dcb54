"""The Host protocol for `torch.nn`, with PyG's layers."""

import contextlib
import copy
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from xgnn.ops.frameworks import torch_namespace
from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.arrays import as_tensor, identity, in_framework, is_waiting, mapped
from xgnn.spec.hosts import Host, Note
from xgnn.spec.slots import Slots
from xgnn.torch import row_norms
from xgnn.torch.modules import module, redrawn


def _unwrapped(model: nn.Module) -> nn.Module:
    """The module inside the wrapper of `torch.compile`."""
    return getattr(model, "_orig_mod", model)


class Torch(Host[nn.Module]):
    name = framework = "torch"
    kinds: ClassVar = {"_BatchNorm": "BatchNorm"} | {f"Conv{n}d": "Conv" for n in (1, 2, 3)}
    masked = staticmethod(row_norms.masked)
    on_real_rows = staticmethod(row_norms.on_real_rows)
    checked_in_fx = staticmethod(row_norms.checked_in_fx)

    def kind(self, cls: type) -> str | None:
        is_pygs = cls.__module__.startswith("torch_geometric.nn")
        return f"gnn.{cls.__name__}" if is_pygs else super().kind(cls)

    def build(
        self, spec: Layer, arrays: Mapping[str, Parameter | Buffer], rngs: object
    ) -> nn.Module:
        return module(spec)

    def copy_of(self, module: nn.Module) -> nn.Module:
        return redrawn(module)

    def frozen(self, model: nn.Module) -> nn.Module:
        with torch.inference_mode(False):  # a gradient for the inputs still needs the weights
            return copy.deepcopy(model).eval().requires_grad_(False)

    def slots(self, model: nn.Module) -> Slots:
        tensors = _unwrapped(model).state_dict(keep_vars=True)

        def replace(weights: Mapping[str, np.ndarray]) -> nn.Module:
            new = {n: as_tensor(weights[n], x) for n, x in tensors.items() if n in weights}
            held = {identity(x): name for name, x in tensors.items()}
            if any(held.get(identity(x), name) != name for name, x in new.items()):
                # The new values are the model's own tensors, and one could overwrite another.
                new = {name: x.clone() for name, x in new.items()}
            # Optimizers hold the parameters themselves, so those stay and take the new values.
            for name, tensor in tensors.items():
                if name in new and not is_waiting(tensor) and tensor.dtype != new[name].dtype:
                    tensor.grad = None
                    tensor.data = tensor.data.to(new[name].dtype)
            _unwrapped(model).load_state_dict(tensors | new)
            return model

        trained = {id(parameter) for parameter in model.parameters()}
        return Slots(tensors, replace, [n for n, x in tensors.items() if id(x) not in trained])

    def modules(self, model: nn.Module, inputs: Sequence[object] | None = None) -> dict[str, Any]:
        return dict(_unwrapped(model).named_modules(remove_duplicate=False))

    def run(
        self, model: nn.Module, args: Sequence[object], kwargs: Mapping[str, object], note: Note
    ) -> object:
        given = in_framework(
            "torch", torch_namespace(), (args, kwargs), next(model.parameters(), None)
        )
        with contextlib.ExitStack() as stack, torch.no_grad():
            # What one model changes in place must not reach the other.
            args, kwargs = mapped(lambda x: x.clone() if torch.is_tensor(x) else x, given)
            for path, layer in _unwrapped(model).named_modules():
                stack.callback(setattr, layer, "training", layer.training)
                hook = layer.register_forward_hook(lambda _, __, out, path=path: note(path, out))
                stack.callback(hook.remove)
            return _unwrapped(model).eval()(*args, **kwargs)


HOST = Torch()
