"""The layers as `torch.nn` modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.spec.hosting import exported, missing_name
from xgnn.torch import scatter
from xgnn.torch.host import module, module_class, to_hetero

_layers = exported(layers, module_class) | {"to_hetero": to_hetero}
globals().update(_layers)

__all__ = ["module", "scatter"]
__all__ += _layers


def __getattr__(name: str) -> object:
    raise missing_name(__name__, name)
