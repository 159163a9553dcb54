"""The switch that leaves xgnn's own operators out of an export."""

import contextlib
import sys
from collections.abc import Iterator

from xgnn.kernels import switches


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """A context in which every operator uses only the framework's own operations.

    A model that is exported inside it, by `torch.export`, `torch.jit.trace` or `jax.export`, runs
    without xgnn installed. The switch acts on all threads, as `XGNN_PORTABLE=1` does.

    ```python
    with xgnn.portable():
        program = torch.export.export(model, (x, edge_index))
    ```
    """
    with contextlib.ExitStack() as stack:
        if "jax" in sys.modules:
            from xgnn.xla_ffi.lowering import portable_context

            stack.enter_context(portable_context(True))
        stack.callback(setattr, switches, "portable", switches.portable)
        switches.portable = True
        yield
