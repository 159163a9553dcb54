from typing import cast

from xgnn import ops
from xgnn.spec import Adj, Array, Layer, Parts, Shard, Size, Table, check_single, method


class WLConv(Layer):
    r"""One round of Weisfeiler-Leman colour refinement.

    Weisfeiler and Leman 1968, "The Reduction of a Graph to Canonical Form and the Algebra Which
    Appears Therein".

    $$
    x'_i = \operatorname{colour}\left(x_i, \{\!\{ x_j : j \to i \}\!\}\right)
    $$

    Two nodes get the same new colour if they have the same colour and the same multiset of
    neighbours' colours. The new colours are 0, 1, 2 and so on, in the order in which they are first
    met.

    Call it with `x`, as integers of shape `[nodes]` or as one-hot rows, and the edges. It returns
    integers of shape `[nodes]`. A node with -1 in the keyword `batch` is padding, and gets -1.

    The module keeps the meaning of each colour in `hashmap` until `reset_parameters`, so colours
    agree across calls and graphs, and never collide. A pickle holds that table, but a checkpoint
    does not. The table grows with the values of the input, so a call cannot be traced or compiled,
    and takes no `Shard`.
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
        """Counts the nodes of each colour in each graph, as integers `[graphs, colours]`.

        `x` must hold colours that this module gave. With `norm=True`, each row is scaled to length
        1. Colours that are met later only add columns, so an earlier histogram can be padded with
        zeros.
        """
        x, count = ops.index_array(x, "x"), len(m.hashmap)
        graphs = ops.Members(x, batch, batch_size).graphs()
        graph, size = ops.astype(ops.targets(graphs), x.dtype), graphs.num_targets
        # The lookup refuses a colour that is not in the table.
        color = ops.lookup(ops.arange(count, like=x) + 1, ops.where(graph < 0, -1, x), "x") - 1
        cell = ops.where(color < 0, -1, graph * count + color)
        counts: Array = ops.degree(cell, size * count, x.dtype).reshape(size, count)
        return ops.normalize(ops.astype(counts, ops.default_float(x))) if norm else counts
