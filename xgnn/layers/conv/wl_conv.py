from typing import cast

from xgnn import ops
from xgnn.spec import Adj, Array, Layer, Parts, Shard, Size, Table, check_single, method


class WLConv(Layer):
    """x'_i = a colour for the pair of x_i and the multiset of x_j, over the sources j of i.

    Weisfeiler and Leman 1968, "The Reduction of a Graph to Canonical Form and the Algebra Which
    Appears Therein".

    Called with x, as integers [nodes] or one-hot rows, and the edges. Returns integers [nodes]. A
    node with -1 in batch is padding, and gets -1.

    The colours are 0, 1, 2... in the order in which their pairs are first met. The module keeps
    each whole pair in `hashmap` until `reset_parameters`, so colours agree across calls and graphs,
    and never collide. A checkpoint does not hold that table, and a pickle does. Since the table
    grows with the values of the input, a call cannot be traced or compiled, nor take a `Shard`.
    """

    takes_batch = True

    def parts(self) -> dict[str, object]:
        return {"hashmap": Table()}

    def forward(
        self,
        m: Parts,
        x: Array,
        edge_index: Adj,
        *,
        batch: Array | None = None,
        batch_size: Size | None = None,
    ) -> Array:
        check_single(self, x)
        if isinstance(edge_index, Shard):
            raise TypeError("WLConv takes no Shard: each device would number the colours by itself")
        x = ops.dense_features(x) if ops.is_sparse(x) else x
        return ops.refine_colors(ops.as_graph(edge_index, x)[0], x, cast(Table, m.hashmap), batch)

    @method
    def histogram(
        self,
        m: Parts,
        x: Array,
        batch: Array | None = None,
        norm: bool = False,
        *,
        batch_size: Size | None = None,
    ) -> Array:
        """How many nodes of each graph have each colour so far: integers [graphs, colours].

        x has colours that this module gave. With `norm`, each row is floats of unit length. Colours
        that are met later only add columns, so earlier rows can be filled up with zeros.
        """
        x, count = ops.index_array(x, "x"), len(m.hashmap)
        graphs = ops.Members(x, batch, batch_size).graphs()
        graph, size = ops.astype(ops.targets(graphs), x.dtype), graphs.num_targets
        # The lookup refuses a colour that is not in the table.
        color = ops.lookup(ops.arange(count, like=x) + 1, ops.where(graph < 0, -1, x), "x") - 1
        cell = ops.where(color < 0, -1, graph * count + color)
        counts: Array = ops.degree(cell, size * count, x.dtype).reshape(size, count)
        return ops.normalize(ops.astype(counts, ops.default_float(x))) if norm else counts
