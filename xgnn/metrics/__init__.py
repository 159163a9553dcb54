"""Ranking metrics for link prediction, and a search for each user's best items.

The names are PyG's. They take NumPy, torch or JAX arrays, and compute with NumPy on the CPU. None
of them makes an array of all users times all items.
"""

from xgnn.files.names import publish
from xgnn.metrics.ranking import (
    LinkPredMAP as LinkPredMAP,
    LinkPredMetric as LinkPredMetric,
    LinkPredNDCG as LinkPredNDCG,
    LinkPredPrecision as LinkPredPrecision,
    LinkPredRecall as LinkPredRecall,
)
from xgnn.metrics.retrieval import KNNOutput as KNNOutput, MIPSKNNIndex as MIPSKNNIndex

publish(__name__)
