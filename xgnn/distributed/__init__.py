"""Trains on a graph that is too large for one device, by splitting its nodes among several.

A `Partition` gives each node to a device. A layer then takes that device's `Shard` in place of the
edges, and fetches the rows of its sources from the other devices.
"""

from xgnn.distributed.partition import Partition
from xgnn.files.names import publish
from xgnn.ops.shards import Shard, over

__all__ = ["Partition", "Shard", "over"]
publish(__name__)
