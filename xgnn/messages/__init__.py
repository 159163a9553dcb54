"""Records a message as it runs, and computes its reductions without storing a row for each edge.

docs/fusion.md is its manual, and docs/design.md has its parts.
"""

from xgnn.messages.entry import (
    fused as fused,
    graph_behind as graph_behind,
    is_recorded as is_recorded,
    note_index as note_index,
    padded as padded,
    settled as settled,
)
from xgnn.messages.policy import (
    announce as announce,
    fusion as fusion,
    is_idle as is_idle,
    is_worthwhile as is_worthwhile,
)
