"""The layers as Equinox modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.equinox.message_passing import MessagePassing
from xgnn.equinox.modules import blank, module, module_class, with_widths
from xgnn.equinox.trees import FixedArray, FixedMatrix, UnknownWidth
from xgnn.files.names import publish
from xgnn.spec.hosting import add_layers
from xgnn.xla_ffi.lowering import targets as custom_calls

__all__ = ["MessagePassing", "custom_calls", "module", "with_widths"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, FixedArray, FixedMatrix, UnknownWidth, blank)
