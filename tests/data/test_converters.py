"""Other libraries' graphs, there and back."""

import networkx
import numpy as np
import torch
import torch_geometric.data
import torch_geometric.datasets
from numpy.testing import assert_allclose
from support.backends import optional

from xgnn import data as xd
from xgnn.data import Data

EDGES, WEIGHTS = [[0, 2, 3, 1, 2], [1, 0, 2, 3, 0]], [0.5, 1, -2.25, 4, 1e-3]


def test_other_libraries():
    jraph, rng = optional("jraph"), np.random.default_rng(0)
    fields = {
        "x": rng.random((6, 2), "f4"),
        "edge_index": np.array(EDGES),
        "edge_attr": rng.random((5, 3), "f4"),
    }
    data = Data(**fields, edge_weight=np.float32(WEIGHTS))
    assert xd.to_pyg(data).validate() and isinstance(xd.to_jraph(Data(**fields)), jraph.GraphsTuple)
    np.testing.assert_equal(vars(xd.from_pyg(xd.to_pyg(data))), vars(data))
    back = xd.from_jraph(xd.to_jraph(Data(**fields)))
    np.testing.assert_equal({name: getattr(back, name) for name in fields}, fields)
    back = xd.from_scipy(xd.to_scipy(data))
    assert (back.edge_index.tolist(), back.num_nodes) == (EDGES, 6) and xd.to_scipy(data).toarray()[
        0, 1
    ] == 0.5
    back = xd.from_networkx(xd.to_networkx(data))
    order = np.argsort(EDGES[0], kind="stable")
    np.testing.assert_equal(
        [back.x, back.edge_index.T, back.edge_attr, back.edge_weight],
        [data.x, data.edge_index.T[order], data.edge_attr[order], data.edge_weight[order]],
    )
    two = jraph.batch_np([xd.to_jraph(Data(**fields))] * 2)
    np.testing.assert_equal(
        xd.to_jraph(next(iter(xd.DataLoader([Data(**fields)] * 2, 2, buckets=[(20, 20)])))), two
    )
    np.testing.assert_equal(xd.to_jraph(xd.from_jraph(two)), two)

    named = networkx.les_miserables_graph()
    assert_allclose(xd.to_scipy(xd.from_networkx(named)).toarray(), networkx.to_numpy_array(named))
    assert networkx.utils.graphs_equal(
        xd.to_networkx(xd.from_networkx(named), to_undirected=True), named
    )


def test_hetero_data():
    theirs = torch_geometric.data.HeteroData(name="shop")
    theirs["user"].x, theirs["item"].num_nodes = torch.rand(4, 2), 9
    theirs["user", "buys", "item"].edge_index = torch.tensor(EDGES)
    ours = xd.from_pyg(theirs)
    assert ours.num_edges == 5 and ours.num_nodes == {"item": 9} and "'user': [4, 2]" in repr(ours)
    back = xd.to_pyg(ours)
    assert back.name == "shop" and back["item"].num_nodes == 9
    torch.testing.assert_close(
        (back.x_dict, back.edge_index_dict), (theirs.x_dict, theirs.edge_index_dict)
    )
