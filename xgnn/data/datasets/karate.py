"""Zachary's karate club, embedded so that a first run needs no network."""

import numpy as np

from xgnn.core.record import Data

_NUM_MEMBERS = 34
_INSTRUCTOR, _PRESIDENT = 0, 33
_INSTRUCTORS_FACTION = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 16, 17, 19, 21)

# Each tie once, under its lower-numbered member.
_TIES = {
    0: (1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 17, 19, 21, 31),
    1: (2, 3, 7, 13, 17, 19, 21, 30),
    2: (3, 7, 8, 9, 13, 27, 28, 32),
    3: (7, 12, 13),
    4: (6, 10),
    5: (6, 10, 16),
    6: (16,),
    8: (30, 32, 33),
    9: (33,),
    13: (33,),
    14: (32, 33),
    15: (32, 33),
    18: (32, 33),
    19: (33,),
    20: (32, 33),
    22: (32, 33),
    23: (25, 27, 29, 32, 33),
    24: (25, 27, 31),
    25: (31,),
    26: (29, 33),
    27: (33,),
    28: (31, 33),
    29: (32, 33),
    30: (32, 33),
    31: (32, 33),
    32: (33,),
}


def karate_club() -> Data:
    """Returns Zachary's karate club, a small graph that is built in and needs no download.

    Zachary 1977, "An Information Flow Model for Conflict and Fission in Small Groups".

    It has 34 nodes, 156 directed edges and identity features. The label is the club that a member
    joined after the split: 0 for the instructor's (node 0), and 1 for the president's (node 33).
    Those two nodes are the training set. Of the other nodes, the even ids are for validation and
    the odd ids for testing.
    """
    adjacency = np.zeros((_NUM_MEMBERS, _NUM_MEMBERS), dtype=bool)
    for member, friends in _TIES.items():
        adjacency[member, friends] = True
    targets, sources = np.nonzero(adjacency | adjacency.T)

    members = np.arange(_NUM_MEMBERS)
    leaders = np.isin(members, (_INSTRUCTOR, _PRESIDENT))
    return Data(
        x=np.eye(_NUM_MEMBERS, dtype=np.float32),
        edge_index=np.stack([sources, targets]).astype(np.int64),
        y=np.isin(members, _INSTRUCTORS_FACTION, invert=True).astype(np.int64),
        train_mask=leaders,
        val_mask=~leaders & (members % 2 == 0),
        test_mask=~leaders & (members % 2 == 1),
    )
