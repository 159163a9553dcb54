"""xgnn's layers as `torch.nn` modules.

Every layer of `xgnn.layers` is here under the same name and with the same options, as in
`xgnn.torch.GCNConv(16, 32)`. Its constructor also takes `device` and `dtype`. For layers of your
own, subclass `MessagePassing`, or pass a PyG model to `accelerate`.
"""

from xgnn import layers
from xgnn.files.names import publish
from xgnn.spec.hosting import add_layers
from xgnn.torch import (
    host as _host,  # noqa: F401  # so that `torch.compile` finds it as an attribute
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
from xgnn.torch.row_norms import refuse_padding
from xgnn.torch.tracing import Method

__all__ = ["MessagePassing", "accelerate", "inits", "module", "scatter"]
__all__ += add_layers(__name__, layers, module_class)
publish(__name__, ByEdgeType, Method, Stream, accelerated_class, blank, blank_derived, typed_class)
publish(__name__, refuse_padding)
