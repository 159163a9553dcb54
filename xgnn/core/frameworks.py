"""Has moved to xgnn.ops.frameworks."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    return getattr(importlib.import_module("xgnn.ops.frameworks"), name)
