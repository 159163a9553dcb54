"""The table of potentials, and a batch of structures to call them on."""

import numpy as np

from support.atoms import random_structure
from xgnn import layers, ops
from xgnn.data import Data

CUTOFF = 2.5
POTENTIALS = {
    "SchNet": layers.SchNet(8, 6, 2, 7, CUTOFF, mean=-1.5, std=2.0, atomref={1: -0.5, 6: 2.25}),
    "PaiNN": layers.PaiNN(8, 2, 5, CUTOFF, mean=0.25),
}
PBC = (True, [True, False, True], False)


def structures(dtype=np.float64, skin=None, padded=False):
    """A crystal, a slab and a molecule. With a `skin` they bring their list."""
    members = [random_structure(k, 5 + k, 3.0, pbc) for k, pbc in enumerate(PBC)]
    pos, cell, pbc = zip(*members, strict=True)
    data = Data(z=np.arange(18) * 5 % 7 + 1, pos=np.vstack(pos).astype(dtype), num_graphs=3)
    data.cell, data.pbc = np.stack(cell).astype(dtype), np.stack(pbc)
    data.batch = np.repeat(np.arange(3), [5, 6, 7])
    if skin is not None:
        found = ops.neighbor_list(data.pos, CUTOFF + skin, data.cell, data.pbc, data.batch)
        data.edge_index, data.shifts = found
    for name, value in (("z", -1), ("pos", 0), ("batch", -1), ("cell", 0), ("pbc", 0)) * padded:
        rows = getattr(data, name)
        setattr(data, name, np.concatenate([rows, np.full_like(rows[:2], value)]))
    if padded and skin is not None:
        data.edge_index = np.pad(data.edge_index, [(0, 0), (0, 7)], constant_values=-1)
        data.shifts = np.pad(data.shifts, [(0, 7), (0, 0)], constant_values=-1)
    data.num_graphs += 2 * padded
    return data
