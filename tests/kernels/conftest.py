import pytest
from support.backends import TORCH_GPUS, Torch

from xgnn.kernels import library


@pytest.fixture(params=[*library.cpu_levels(), *TORCH_GPUS], ids=str)
def target(request):
    """torch on each SIMD level, and on the GPU or its emulator."""
    before, is_level = library.cpu_level(), isinstance(request.param, str)
    library.set_cpu_level(request.param if is_level else before)
    with (Torch("cpu") if is_level else request.param).active() as active:
        yield active
    library.set_cpu_level(before)
