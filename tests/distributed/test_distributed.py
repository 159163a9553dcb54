"""Two real processes on loopback, against one."""

import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest
import torch
from flax import nnx
from numpy.testing import assert_allclose, assert_array_equal
from support.backends import optional

import xgnn
from xgnn import checkpoint
from xgnn.data import DataLoader
from xgnn.distributed import Partition

EXAMPLES = Path(__file__).parents[2] / "examples"
PROBLEM = runpy.run_path(str(EXAMPLES / "scaling_problem.py"))
DATA, NODES = PROBLEM["ring"](), PROBLEM["NODES"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run(framework, path):
    port, script = free_port(), EXAMPLES / f"scaling_{framework}.py"
    if framework == "torch":
        launcher = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
        commands = [["-m", "torch.distributed.run", *launcher.split(), script, path]]
    else:
        commands = [[script, f"127.0.0.1:{port}", "2", str(rank), path] for rank in range(2)]
    settings = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    settings |= {"GLOO_SOCKET_IFNAME": "lo", "JAX_PLATFORMS": "cpu"}
    children = [subprocess.Popen([sys.executable, *command], env=settings) for command in commands]
    try:
        assert [child.wait(400) for child in children] == [0] * len(children)
    finally:
        for child in children:
            child.terminate()
    return dict(np.load(path))


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["torch", "jax"])
def test_two_processes_give_one_processs_gradients(tmp_path, framework):
    found, (batch,) = (
        run(framework, tmp_path / "found.npz"),
        DataLoader(PROBLEM["small_graphs"](), 8),
    )
    for way, data in (("parallel", batch), ("partitioned", DATA)):
        for name, spec in PROBLEM["MODELS"].items():
            torch.manual_seed(0)
            model = xgnn.torch.module(spec)
            if framework == "jax":
                with jax.enable_x64(False):
                    checkpoint.transfer(xgnn.flax.module(spec, rngs=nnx.Rngs(0)), model)
                text = str(found.pop(f"{way}/{name}/text"))
                assert "all-gather" not in text and "all-reduce" in text
                exchanged = re.findall(r"f32\[(\d+)\S* .*all-to-all\(", text)
                assert bool(exchanged) == (way == "partitioned")
                assert all(int(rows) < NODES / 5 for rows in exchanged)
            inputs = data.x, data.edge_index, data.edge_weight, torch.tensor(data.y)
            PROBLEM["summed_loss"](model, *inputs).backward()
            for key, weight in model.named_parameters():  # of the mean loss
                ours, count = found.pop(f"{way}/{name}/{key}"), len(data.y)
                assert_allclose(ours / count, weight.grad / count, 1e-5, 1e-6, err_msg=key)
    assert not found


def test_only_the_boundary_is_sent_and_metis_makes_it_small():
    optional("pymetis")
    source, target = DATA.edge_index
    plain, cut = (
        Partition(DATA.edge_index, NODES, 2, method) for method in ("contiguous", "metis")
    )
    for partition in (plain, cut):
        crossing = set(source[partition.owners[source] != partition.owners[target]])
        shards = partition.shard()
        sent = [nodes[own[own >= 0]] for nodes, own in zip(shards.nodes, shards.sent, strict=True)]
        assert sorted(np.concatenate(sent)) == sorted(crossing) and partition.boundary == len(
            crossing
        )
        assert_array_equal(partition.join(partition.split(DATA.x)), DATA.x)
        parts = [torch.tensor(partition.split(DATA.x, i), requires_grad=True) for i in range(2)]
        assert_array_equal(partition.join(parts), DATA.x)
    assert cut.boundary < plain.boundary / 5 and np.ptp(np.bincount(cut.owners)) < NODES / 10


def test_misuse():
    partition = Partition(DATA.edge_index, NODES, 2)
    x, shard = partition.split(DATA.x, 0), partition.shard(0)
    for call, message in [
        (lambda: xgnn.torch.SAGEConv(6, 2)(DATA.x, shard), r"partition.split\(x\)"),
        (lambda: xgnn.torch.SAGEConv(6, 2)(x, shard), "init_process_group"),
        (lambda: xgnn.flax.SAGEConv(6, 2, rngs=nnx.Rngs(0))(x, shard), "inside jax.shard_map"),
        (lambda: Partition(DATA.edge_index, NODES, 2, np.arange(NODES)), r"a part in \[0, 2\)"),
        (lambda: partition.split(torch.ones(NODES, requires_grad=True)), "lose the gradient"),
        (lambda: partition.split(DATA.edge_weight), f"expected {NODES}"),
        (lambda: partition.join(DATA.x), "for the parts and their nodes"),
        (lambda: partition.shard(-1), r"outside \[0, 2\)"),
    ]:
        with pytest.raises((TypeError, ValueError, IndexError), match=message):
            call()
