"""The native kernel library: what it was built for, and which switches are set."""

import os
from dataclasses import dataclass
from pathlib import Path

try:
    from xgnn.kernels import _library as library
except ImportError as error:
    _checkout = Path(__file__).parents[2]
    if not (_checkout / "CMakeLists.txt").exists():
        raise
    raise ImportError(
        f"xgnn was imported from the source folder {_checkout}, and its compiled kernels did not "
        "load. To use an installed xgnn, start Python in another folder. To work on this "
        "checkout, run `make setup` and use .venv/bin/python."
    ) from error

__all__ = ["library", "switches"]


def _flag(name: str) -> bool:
    value = os.environ.get(name, "").strip().lower()
    if value not in ("", "0", "false", "1", "true"):
        raise ValueError(f"{name} is {os.environ[name]!r}; expected 0 or 1")
    return value in ("1", "true")


@dataclass
class Switches:
    """The environment variables of docs/gpu.md, as they stood at import."""

    portable: bool
    require_cuda: bool
    check_indices: bool


switches = Switches(_flag("XGNN_PORTABLE"), _flag("XGNN_REQUIRE_CUDA"), _flag("XGNN_CHECK_INDICES"))

if _level := os.environ.get("XGNN_CPU_LEVEL"):
    library.set_cpu_level(_level)
