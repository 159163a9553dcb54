"""The switch that leaves xgnn's own operators out of an export."""

import contextlib
import sys
from collections.abc import Iterator

from xgnn.kernels import switches


@contextlib.contextmanager
def portable() -> Iterator[None]:
    """Inside it, every operator takes its portable form, made of the framework's own operations.

    So what `torch.export`, `torch.jit.trace` or `jax.export` makes there runs without xgnn. It acts
    on all threads, as `XGNN_PORTABLE=1` does. docs/tracing.md has the rules.
    """
    with contextlib.ExitStack() as stack:
        if "jax" in sys.modules:
            from xgnn.xla_ffi.lowering import portable_context

            stack.enter_context(portable_context(True))
        stack.callback(setattr, switches, "portable", switches.portable)
        switches.portable = True
        yield
