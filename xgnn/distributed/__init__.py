"""Splits a graph's nodes among devices. docs/scaling.md shows how to train on the parts."""

from xgnn.distributed.partition import Partition
from xgnn.files.names import publish
from xgnn.ops.shards import Shard, over

__all__ = ["Partition", "Shard", "over"]
publish(__name__)
