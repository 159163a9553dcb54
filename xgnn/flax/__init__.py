"""The layers as `flax.nnx` modules; `module` makes one of any spec, and `from_torch` of a model."""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.flax.converted import Constant, Converted, Frozen, Part, from_torch
from xgnn.flax.message_passing import MessagePassing
from xgnn.flax.modules import Stream, UnknownWidth, blank, module, module_class
from xgnn.porting.program import ConversionError
from xgnn.porting.storage import blueprint_from
from xgnn.spec.hosting import add_layers
from xgnn.xla_ffi.lowering import targets as custom_calls

__all__ = ["ConversionError", "Converted", "Frozen", "MessagePassing"]
__all__ += ["custom_calls", "from_torch", "module"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, Constant, Part, Stream, UnknownWidth, blank, blueprint_from)
