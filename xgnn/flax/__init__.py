"""The layers as `flax.nnx` modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.flax.host import module, module_class, to_hetero
from xgnn.spec.hosting import exported, missing_name
from xgnn.xla_ffi.lowering import targets as custom_calls

_layers = exported(layers, module_class) | {"to_hetero": to_hetero}
globals().update(_layers)

__all__ = ["custom_calls", "module"]
__all__ += _layers


def __getattr__(name: str) -> object:
    raise missing_name(__name__, name)
