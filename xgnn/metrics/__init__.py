"""Ranks items for users and scores the lists, named as in PyG. No array is users x items.

They take NumPy's, torch's or JAX's arrays, and compute on the host.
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
