"""xgnn's layers as Flax Linen modules.

Every layer of `xgnn.layers` is here under the same name and with the same options, as in
`xgnn.linen.GCNConv(16, 32)`. Use it through `init` and `apply`, as any Linen module. A call takes
`deterministic`. Without that, the module trains if it is applied with a `"dropout"` key or with
`"batch_stats"` mutable, and evaluates otherwise.
"""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.linen.message_passing import MessagePassing
from xgnn.linen.modules import Module, module, module_class
from xgnn.spec.hosting import add_layers
from xgnn.xla_ffi.lowering import targets as custom_calls

__all__ = ["MessagePassing", "custom_calls", "module"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, Module)
