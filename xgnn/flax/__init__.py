"""The layers as `flax.nnx` modules, and `module`, which makes one from any spec."""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.flax.message_passing import MessagePassing
from xgnn.flax.modules import Stream, UnknownWidth, blank, module, module_class
from xgnn.spec.hosting import add_layers
from xgnn.xla_ffi.lowering import targets as custom_calls

__all__ = ["MessagePassing", "custom_calls", "module"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, Stream, UnknownWidth, blank)
