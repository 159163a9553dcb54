"""xgnn's layers as Flax NNX modules, and `from_torch`, which converts a torch model to one.

Every layer of `xgnn.layers` is here under the same name and with the same options, plus `rngs`, as
in `xgnn.flax.GCNConv(16, 32, rngs=nnx.Rngs(0))`. A module starts in training mode, and follows
`train()`, `eval()` and `nnx.view`. Passing `deterministic` to a call sets the mode for that call.
"""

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
