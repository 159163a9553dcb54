"""The layers as `torch.nn` modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.spec.hosting import add_layers
from xgnn.torch import (
    inits,
    norms as _norms,  # noqa: F401  # it registers their bases
    scatter,
)
from xgnn.torch.acceleration import accelerate, accelerated_class
from xgnn.torch.derived import blank_derived
from xgnn.torch.habits import ByEdgeType
from xgnn.torch.hetero import to_hetero as to_hetero, typed_class
from xgnn.torch.message_passing import MessagePassing
from xgnn.torch.modules import Stream, blank, module, module_class
from xgnn.torch.tracing import Method

__all__ = ["MessagePassing", "accelerate", "inits", "module", "scatter"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, ByEdgeType, Method, Stream, accelerated_class, blank, blank_derived, typed_class)
