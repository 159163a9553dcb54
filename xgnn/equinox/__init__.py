"""xgnn's layers as Equinox modules.

Every layer of `xgnn.layers` is here under the same name and with the same options, plus `key`, as
in `xgnn.equinox.GCNConv(16, 32, key=key)`. A layer takes all of a graph's nodes at once, so it
needs no `jax.vmap`. A call takes `key` for dropout, `state` for running statistics, and `inference`
to override the mode.
"""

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
