import networkx as nx
import numpy as np
import pytest

from xgnn.data import Data, karate_club


def test_edges_and_factions_match_networkx():
    data, club = karate_club(), nx.karate_club_graph()
    assert sorted(map(tuple, data.edge_index.T.tolist())) == sorted(club.to_directed().edges)
    assert data.y.tolist() == [int(club.nodes[n]["club"] == "Officer") for n in range(34)]


def test_sizes_and_types():
    data = karate_club()
    assert (data.num_nodes, data.num_edges, data.num_features, data.num_classes) == (34, 156, 34, 2)
    np.testing.assert_array_equal(data.x, np.eye(34, dtype=np.float32), strict=True)
    assert data.edge_index.dtype == data.y.dtype == np.int64
    assert data.train_mask.dtype == data.val_mask.dtype == data.test_mask.dtype == bool


def test_split_is_fixed_and_trains_on_the_two_leaders():
    data = karate_club()
    assert np.flatnonzero(data.train_mask).tolist() == [0, 33]
    assert np.flatnonzero(data.val_mask).tolist() == list(range(2, 33, 2))
    assert np.flatnonzero(data.test_mask).tolist() == list(range(1, 33, 2))


def test_calls_share_no_arrays():
    first, second = vars(karate_club()), vars(karate_club())
    assert not any(np.shares_memory(first[name], second[name]) for name in first)


def test_repr_shows_shapes():
    assert repr(karate_club()) == (
        "Data(x=[34, 34], edge_index=[2, 156], y=[34], train_mask=[34], val_mask=[34], "
        "test_mask=[34])"
    )


def test_data_is_keyword_only():
    with pytest.raises(TypeError, match="positional"):
        Data(*vars(karate_club()).values())
