"""The layers as `torch.nn` modules, and `module`, which makes one from any spec."""

from typing import TYPE_CHECKING, Any

from xgnn import layers
from xgnn.torch import scatter
from xgnn.torch.host import module, module_class

globals().update({name: module_class(getattr(layers, name)) for name in layers.__all__})

__all__ = ["module", "scatter"]
__all__ += layers.__all__

if TYPE_CHECKING:

    def __getattr__(name: str) -> Any: ...
