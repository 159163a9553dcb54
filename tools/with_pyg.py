"""A pytest plugin for a torch without TorchScript: it lets PyG import, as the tests' oracle.

PyG calls `torch.jit.script` as it is imported. The stand-in is gone again before xgnn is imported,
so xgnn meets that torch as it is.
"""

import importlib
from unittest import mock

import torch

if not hasattr(torch.jit, "script"):
    with mock.patch.object(torch.jit, "script", lambda function: function, create=True):
        importlib.import_module("torch_geometric")
