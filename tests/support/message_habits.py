"""The table of what a message may do beyond a formula. Each is a function for `Sender`."""

import copy

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import scatter

from xgnn import ops


class Cube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, cotangent):
        return 3 * ctx.saved_tensors[0] ** 2 * cotangent


class Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, cotangent):
        return -2 * cotangent


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)

    @staticmethod
    def backward(ctx, cotangent):
        return 5 * cotangent


def hidden(m, x_i, x_j):
    return m.lin(x_i * x_j).sin()


def keeps(m, x_i, x_j, e):
    m.kept = hidden(m, x_i, x_j)
    return m.kept * e


def writes_after_use(m, x_i, x_j, e):
    h = x_i + x_j
    early = h + 1
    h.mul_(2)
    return early * h


def writes_to_a_gather(m, x_i, x_j, e):
    x_j += e
    x_j[:, 0] = 1
    return x_j


def writes_to_a_view(m, x_i, x_j, e):
    h = x_i + x_j
    first, second = h[:, :2], h.view(-1, 2, 2)[:, 0]
    first *= 3
    return h + second.repeat(1, 2)


def writes_to_a_contiguous_copy(m, x_i, x_j, e):
    h = (x_i + x_j).view(-1, 2, 2)
    h.mT.contiguous().add_(1)
    return h.flatten(1)


def writes_some_rows(m, x_i, x_j, e):
    h = x_i - x_j
    h[e[:, 0] > 0] = 0
    return h


def writes_to_out(m, x_i, x_j, e):
    room = x_j.detach() + 1
    early = room + e
    torch.add(x_i.detach(), 2, out=room)
    return early + room


def writes_to_the_edges(m, x_i, x_j, e):
    early = x_j + e
    e.mul_(2)
    late = x_i + e
    e[:, 0] += x_j[:, 1]
    return early * late + e


def writes_to_a_buffer(m, x_i, x_j, e):
    early = x_j + m.scale
    m.scale.mul_(2)
    return early * (e + m.scale)


def writes_to_a_weight(m, x_i, x_j, e):
    early = x_j + m.lin.bias
    with torch.no_grad():
        m.lin.bias.add_(1)
    return early * m.lin(e)


def writes_through_data(m, x_i, x_j, e):
    early = x_j + m.lin.bias
    m.lin.bias.data.mul_(3)
    middle = x_j + m.lin.bias
    m.lin.bias.data = m.lin.bias.data + 1
    return early * middle


def writes_through_numpy(m, x_i, x_j, e):
    early = x_j + m.scale
    m.scale.numpy()[:] = 7
    return early


def initialises(m, x_i, x_j, e):
    early = x_j + m.scale
    torch.nn.init.uniform_(m.scale)
    return early


def updates_statistics(m, x_i, x_j, e):
    early = x_j + m.norm.running_mean
    return early + m.norm(hidden(m, x_i, x_j))


def hooks_a_tensor(m, x_i, x_j, e):
    h = hidden(m, x_i, x_j)
    early = h * e
    h.register_hook(lambda gradient: gradient * 3)
    return early + h


def hooks_a_tensor_late(m, x_i, x_j, e):
    h = hidden(m, x_i, x_j)
    late = (h * e).sin().cumsum(0)
    h.register_hook(lambda gradient: gradient * 3)
    return late


def without_gradient(m, x_i, x_j, e):
    h = hidden(m, x_i, x_j)
    with torch.no_grad():
        gate = h.sigmoid()
        (shifted := h + 1).clamp_(max=1.2)
    return h * gate + shifted


def clips_without_gradient(m, x_i, x_j, e):
    h = x_i + x_j
    with torch.no_grad():
        h.clamp_(-1, 1)
    return h * e


def in_inference_mode(m, x_i, x_j, e):
    h = hidden(m, x_i, x_j)
    with torch.inference_mode():
        shift = h * 2
    return h + shift.clone()


def in_autocast(m, x_i, x_j, e):
    with torch.autocast("cpu"):
        h = hidden(m, x_i, x_j)
    return h


def takes_forces(m, x_i, x_j, e):
    offset = x_j - x_i
    energy = (m.lin(offset) * e).sin().sum()
    return sum(torch.autograd.grad(energy, [offset, x_j], create_graph=True))


def makes_a_leaf(m, x_i, x_j, e):
    offset = (x_j - x_i).detach().requires_grad_()
    return torch.autograd.grad(m.lin(offset).sin().sum(), offset, create_graph=True)[0]


def detaches_in_place(m, x_i, x_j, e):
    (h := x_i + x_j).detach_()
    return h * e


def propagates(m, x_i, x_j, e):
    ring = torch.stack([torch.arange(len(e)), torch.arange(len(e)).roll(1)])
    return ops.propagate(ring, lambda h_i, h_j: h_i * h_j.sin(), h=x_j + e)


def catches_an_error(m, x_i, x_j, e):
    try:
        return x_j + e[:, :3]
    except RuntimeError:
        return x_j + e


def goes_by_strides(m, x_i, x_j, e):
    turned = (x_i * x_j).view(-1, 2, 2).mT
    return (turned.contiguous().view(-1, 4).cumsum(0) + (turned * 2).cumsum(0).flatten(1)).sin()


def stays_permuted(m, x_i, x_j, e):
    return (x_i * x_j).view(-1, 2, 2).mT.exp().mT.view(-1, 4).cumsum(0).sin()


def _named(*functions):
    return {function.__name__.replace("_", " "): function for function in functions}


# These also pass through `torch.compile` as one graph.
TRACEABLE = {
    "a formula": lambda m, x_i, x_j, e: hidden(m, x_i, x_j) * e,
    "a batch norm": lambda m, x_i, x_j, e: m.norm(hidden(m, x_i, x_j)),
    "a sum over the edges": lambda m, x_i, x_j, e: x_j - (x_j * e).mean(0),
    "a softmax over all edges": lambda m, x_i, x_j, e: (x_j + e).softmax(0),
    "the edges in another order": lambda m, x_i, x_j, e: x_j.flip(0) + x_j[:1] + (x_j * e).roll(1),
    "a product over the edges": lambda m, x_i, x_j, e: x_j @ (e.T @ x_j).tanh(),
    "rows that are not edges": lambda m, x_i, x_j, e: x_j.view(-1, 8).softmax(1).view(-1, 4),
    "a Function": lambda m, x_i, x_j, e: Cube.apply(x_j * e) + x_j,
    "an identity Function": lambda m, x_i, x_j, e: Reversed.apply(hidden(m, x_i, x_j)),
    "a checkpoint": lambda m, x_i, x_j, e: checkpoint(m.lin, x_j * e, use_reentrant=False),
    **_named(writes_after_use, writes_to_a_gather, writes_to_a_view, writes_to_a_contiguous_copy),
    **_named(writes_to_the_edges, writes_to_a_buffer, updates_statistics, without_gradient),
    **_named(in_autocast, propagates, goes_by_strides, clips_without_gradient),
}
HABITS = {
    **TRACEABLE,
    "a value read": lambda m, x_i, x_j, e: x_j * (x_j * e)[3, 1].item(),
    "a branch": lambda m, x_i, x_j, e: x_j if (x_j * e).max() > 0 else e,
    "a list": lambda m, x_i, x_j, e: x_j * e.new_tensor((x_j * e).tolist()),
    "NumPy": lambda m, x_i, x_j, e: e * torch.from_numpy((x_j + e).detach().numpy()),
    "a text": lambda m, x_i, x_j, e: x_j * len(f"{(x_j * e).detach()}"),
    "a copy": lambda m, x_i, x_j, e: e * copy.deepcopy(x_j.detach()),
    "data": lambda m, x_i, x_j, e: (x_j * e).data * x_j,
    "a scatter of its own": lambda m, x_i, x_j, e: x_j + scatter(x_j * e, torch.arange(len(e)) % 1),
    "dropout": lambda m, x_i, x_j, e: F.dropout(hidden(m, x_i, x_j), 0.3),
    "dropout in place": lambda m, x_i, x_j, e: F.dropout(x_j + e, 0.3, True, True),
    "dropout twice": lambda m, x_i, x_j, e: F.dropout(x_j) + torch.rand_like(e) + F.dropout(e * 2),
    "dropout in eval": lambda m, x_i, x_j, e: F.dropout(x_j + e, training=False),
    "dropout, then stored": lambda m, x_i, x_j, e: F.dropout(x_j * e).cumsum(0),
    "dropout of a transpose": lambda m, x_i, x_j, e: F.dropout(x_j.view(-1, 2, 2).mT).flatten(1),
    "dropout of channels": lambda m, x_i, x_j, e: F.dropout1d(x_j[..., None]).cumsum(0)[..., 0],
    "other noise": lambda m, x_i, x_j, e: F.alpha_dropout(x_j, 0.2, True) + F.rrelu(e, 0, 1, True),
    "a Function in place": lambda m, x_i, x_j, e: Doubled.apply(x_j + e) * x_j,
    "a Function on a view": lambda m, x_i, x_j, e: (h := x_j + e, Doubled.apply(h[:, :2]), h)[0],
    "a Function added in place": lambda m, x_i, x_j, e: (h := x_j + e).add_(Reversed.apply(h + 1)),
    "a reentrant checkpoint": lambda m, x_i, x_j, e: checkpoint(m.lin, x_j * e, use_reentrant=True),
    "vmap": lambda m, x_i, x_j, e: torch.vmap(torch.dot)(x_j * e, x_i)[:, None],
    "func.grad": lambda m, x_i, x_j, e: torch.func.grad(lambda h: (h * x_j).sin().sum())(x_i * e),
    "func.jvp": lambda m, x_i, x_j, e: torch.func.jvp(torch.sin, (x_j * e,), (x_i + 1,))[1],
    **_named(writes_some_rows, writes_to_out, writes_to_a_weight, writes_through_data),
    **_named(writes_through_numpy, initialises, hooks_a_tensor, hooks_a_tensor_late),
    **_named(in_inference_mode, takes_forces, makes_a_leaf, detaches_in_place, catches_an_error),
    **_named(stays_permuted),
}
