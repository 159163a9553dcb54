"""The layers as `flax.nnx` modules, and `module`, which makes one from any spec."""

from typing import TYPE_CHECKING, Any

from xgnn import layers
from xgnn.flax.host import module, module_class
from xgnn.xla_ffi.lowering import targets as custom_calls

globals().update({name: module_class(getattr(layers, name)) for name in layers.__all__})

__all__ = ["custom_calls", "module"]
__all__ += layers.__all__

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
