"""The layers as `torch.nn` modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.spec.hosting import add_layers
from xgnn.torch import scatter
from xgnn.torch.modules import Stream, blank, module, module_class

__all__ = ["module", "scatter"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, Stream, blank)
