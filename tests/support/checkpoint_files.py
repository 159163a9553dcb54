"""What the tests of checkpoint files share."""

import os

import pytest
import torch
import torch_geometric.nn

from xgnn.checkpoint import files

OPTIONS = {"in_channels": 5, "hidden_channels": 4, "num_layers": 2, "norm": "batch_norm"}
every_format = pytest.mark.parametrize("format", files.FORMATS)


def pyg_model():
    model = torch_geometric.nn.GCN(**OPTIONS)
    for weight in model.state_dict().values():
        weight.copy_(torch.rand(weight.shape) * 9)
    return model


class Ran:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def prefixed(state, prefix):
    return {prefix + name: x for name, x in state.items()}
