"""The table of all steps. Saved models hold these names, and those of each rule's arguments.

A rule gets the `Site` and the step's arguments, with each array as a `Padded`. It returns an array
or a list of them, which need not have the dtypes or the capacities of the step's outputs yet.
"""

from collections.abc import Callable
from typing import Any

from xgnn.porting.running import built_in, draws, elementwise, graphs, layouts, reductions, sizes

RULES: dict[str, Callable[..., Any]] = {
    name: rule
    for table in (elementwise, layouts, reductions, draws, sizes, graphs, built_in)
    for name, rule in table.RULES.items()
}
# The rules that are ATen's operations of the same names. A trace lowers all other operations.
_OF_ATEN = """sum prod mean amax amin any all cumsum cumprod logsumexp flip
    _softmax _safe_softmax _log_softmax"""
DIRECT = elementwise.RULES | {name: RULES[name] for name in _OF_ATEN.split()}
