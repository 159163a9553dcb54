"""The table of torch's operations. Each gives torch's values, dtypes and gradients in JAX.

A row is converted with one number of rows, and run with another that is padded.
"""

import re

import pytest
import torch
from support.porting import Calling, assert_agrees, padded

import xgnn.flax

F = torch.nn.functional
inf, nan = float("inf"), float("nan")
KINKS = torch.tensor([0.0, 1.0, -1.0, 0.5, 3.0, -3.0, 6.0, 95.0, -95.0, 2.5, -0.5, 1.5])


def inputs(rows, seed):
    """a and b are floats, and p positive ones; k has kinks and ties; n and d are integers of both
    signs, and d is never 0; m is flags; i points at rows from either end, and j from the start."""
    torch.manual_seed(seed)
    a, b, signs = torch.randn(rows, 4), torch.randn(rows, 4), torch.randint(2, (rows, 4)) * 2 - 1
    return {
        "a": a,
        "b": b,
        "p": torch.rand(rows, 4) * 0.8 + 0.1,
        "k": KINKS.repeat(rows)[: rows * 4].reshape(rows, 4),
        "n": torch.randint(-9, 9, (rows, 4)),
        "d": torch.randint(1, 5, (rows, 4)) * signs,
        "m": (a > 0) | (torch.arange(4) == 0),
        "i": torch.cat([torch.tensor([-1, -rows]), torch.randint(-rows, rows, (rows - 2,))]),
        "j": torch.cat([torch.tensor([1, 1]), torch.randint(rows - 1, (rows - 2,))]),
        "batch": torch.arange(rows) * 3 // rows,
    }


def written(x, key, value):
    x = x.clone()
    x[key] = value
    return x


def viewed(a, b):
    """Writes through views, in place and with `out`."""
    x = a.clone()
    row, turned = x[1], x.t()
    x[:, 1:3].mul_(b[:, :2]).add_(1)
    turned[0].zero_()
    x[2:, ::2] += 3
    x.view(-1)[-1] = 7
    torch.cumsum(b[:, 0].detach(), 0, out=(sums := a.new_zeros(len(a) + 1)).narrow(0, 1, len(a)))
    return x, row, sums


def unrecorded(a):
    with torch.no_grad():
        scale = a.abs().sum()
    return a * scale


def slope(energy, a):
    a = a.requires_grad_() if a.is_leaf else a
    return torch.autograd.grad(energy(a).sum(), a, create_graph=True)[0]


def column(j):
    return j[:, None].expand(-1, 4)


def spread(j, n):
    """An index for each entry, which differs along a row."""
    return (j[:, None] + n.abs()) % len(j)


def segments(x, batch, how):
    """With an empty one at the end."""
    offsets = torch.searchsorted(batch, torch.arange(5))
    return torch.segment_reduce(x, how, offsets=offsets, initial=0 if how == "mean" else None)


def order(j):
    return j.argsort(stable=True)


# Each line is converted as one model, which keeps the number of compilations small.
TABLE = {
    "arithmetic": """
        a + b; a - 2; 3 - a; a * b; a / p; -a; torch.add(a, b, alpha=2); 1 / p;
        torch.sub(a, b, alpha=0.5); a.addcmul(b, p, value=2); a.addcdiv(b, p); a.lerp(b, p)
    """,
    "powers": """
        a**2; a**3; p**0.5; p**-0.5; p**-1; p**1.5; 2**a; p**b;
        k.relu() ** k.flip(0).relu().floor().clamp(max=2).detach(); k**2; k**0; p.sqrt();
        p.rsqrt(); a.square(); n**2; d**d; torch.hypot(a, b)
    """,
    "transcendental": """
        a.exp(); a.exp2(); a.expm1(); p.log(); p.log1p(); p.log2(); p.log10(); a.sin(); a.cos();
        p.tan(); a.sinh(); a.cosh(); k.tanh(); p.asin(); p.acos(); a.atan(); a.asinh();
        (p + 1).acosh(); p.atanh(); a.erf(); a.erfc(); p.erfinv(); p.lgamma(); p.logit();
        torch.atan2(a, b); torch.xlogy(a, p); k.logaddexp(a); k.sinc(); a.deg2rad(); a.rad2deg()
    """,
    "rounding": """
        k.floor(); k.ceil(); k.round(); k.trunc(); k.frac(); k.sign(); k.sgn(); k.abs();
        k.round(decimals=-1); k.long(); k.bool(); k.remainder(2); k.fmod(2); a.remainder(p)
    """,
    "limits": """
        k.clamp(0, 1); k.clamp(min=1); k.clamp_max(0.5); k.clamp_min(0); a.clamp(b, p + 5);
        k.maximum(k.flip(1)); k.minimum(k.roll(1)); torch.max(a, b); torch.min(a, b);
        k.fmax(k.flip(0)); k.fmin(k.flip(0));
        n.to(torch.uint8).clamp(max=d.abs().to(torch.uint8)); n.clamp(-2, 3); n.clamp(0.5);
        a.masked_fill(m, nan).nan_to_num(2.0)
    """,
    "activations": """
        k.relu(); F.leaky_relu(k, 0.2); F.elu(k); F.selu(k); F.celu(k, 2); F.gelu(k);
        F.gelu(k, approximate="tanh"); k.sigmoid(); F.silu(k); F.mish(k); F.softplus(k);
        F.softplus(k, 2, 5); F.relu6(k); F.hardtanh(k); F.hardsigmoid(k); F.hardswish(k);
        F.logsigmoid(k); F.prelu(k, b[0]); F.glu(a); F.softsign(k); F.threshold(k, 1, 2);
        F.hardshrink(k); F.softshrink(k); F.tanhshrink(k)
    """,
    "integer division": """
        n // d; n % d; n.fmod(d); n.div(d, rounding_mode="trunc"); n / d; n // 2;
        n.div(d, rounding_mode="floor"); n % -3; 7 // d; n // 2.5;
        a.div(p, rounding_mode="floor"); a.div(p, rounding_mode="trunc"); (len(a) - 20) // 3 + n;
        n.float().mean(0) * (len(a) % 4)
    """,
    "promotion": """
        n + a; n * 0.5; n.int() + n; n.int() + n[0, 0]; m + m; m * m; m + 1; m * 1.5;
        a.double() + b; a + b[0, 0].double(); n.exp(); m.sum(0); n.int().sum(); n == 2.5; n < k;
        torch.where(m, n, a); torch.where(m, 1, 2.5); torch.cat([n, a]); n.to(torch.uint8) + 250;
        m.float(); a.sum(0, dtype=torch.float64); n.int().cumsum(0); a.to(int); n.to(float)
    """,
    "broadcasting": """
        a + b[0]; a * b[:, :1]; a[:, None] - b; a[:, :1] * b[:1]; a + a.sum();
        a[0].expand(len(a), -1); a[:, None].expand(-1, 2, -1); torch.where(m[:, :1], a, b[0]);
        a[:, 0, None] < b[:, 0]; torch.broadcast_tensors(a[0], b)
    """,
    "logic": """
        n == d; n != 0; a < b; a <= 0; k > 1; k >= 1; m & (a < 1); m | (b > 0); m ^ (b > 0); ~m;
        ~n; n & d; n << d.abs(); n >> 1; m.logical_and(n); m.logical_or(a); m.logical_xor(n);
        n.logical_not(); (1 / k).isinf(); (k / k).isnan(); (1 / k).isfinite(); (1 / k).isposinf();
        (-1 / k).isneginf(); k.signbit(); m.any(0); m.all(0); m.all(); m.any(1, True);
        torch.isin(n, d[0]); torch.isclose(a, a + 1e-9); n.count_nonzero(0)
    """,
    "sums": """
        a.sum(); a.sum(0); a.sum(-1, True); a.sum((0, 1)); a.mean(); a.mean(0); a.mean(1);
        p.prod(0); k.prod(1); a.cumsum(0); a.cumsum(1); p.cumprod(0); a.logsumexp(0); a.var(0);
        a.std(); a.var(1, correction=0); torch.std_mean(a, 0); torch.var_mean(a); (a * 0).std(0)
    """,
    "extremes": """
        k.max(); k.min(); k.amax(0); k.amin(1); k.max(0); k.min(1); (-p).max(0, True); k.argmax();
        k.argmin(0); p.argmin(1, True); n.max(); n.amin(0); m.amax(0); m.max(1)[0]
    """,
    "norms": """
        a.norm(); a.norm(dim=1); (a * 0).norm(dim=1); k.norm(1, 0); a.norm(3, 1); k.norm(inf, 1);
        F.normalize(a); F.cosine_similarity(a, b); torch.cdist(a, b); torch.cdist(a, a, 1);
        F.pairwise_distance(a, b)
    """,
    "softmax": """
        k.softmax(0); a.softmax(-1); a.log_softmax(0); k.log_softmax(1);
        a.masked_fill(~m, -inf).softmax(1);
        F.scaled_dot_product_attention(a[None], b[None], p[None])
    """,
    "normalisation": """
        F.layer_norm(a, [4], b[0], b[1]); F.group_norm(a, 1, b[0], b[1]);
        F.batch_norm(a, None, None, b[0], b[1], True); F.rms_norm(a, [4]);
        F.batch_norm(a, b[0].detach(), p[0].detach()); F.instance_norm(a.t()[None]);
        torch._weight_norm(a[:4], b[:4, :1])
    """,
    "products": """
        a @ b.t(); a.t() @ b; a @ b[0]; a[:, 0] @ b[:, 0]; F.linear(a, b[:3], b[0, :3]);
        torch.addmm(p[0], a, b[:4], beta=2, alpha=3); a[:, :, None] @ b[:, None]; n.t() @ d;
        torch.einsum("ni,nj->ij", a, b); torch.baddbmm(p[0], a[None], b[None, :4]);
        a[0].outer(b[1]); torch.addmv(p[:, 0], a, b[0]); torch.addr(a, a[:, 0], b[0]);
        a[0].vdot(b[0]); torch.linalg.cross(a[:, :3], b[:, :3]); (a @ b.t()).trace()
    """,
    "windows": """
        F.conv1d(a[:, None], b[:3, None, :2], b[0, :3], 2, 1); F.max_pool1d(k[:, None], 2);
        F.conv1d(a.t()[None], b[:2, :, None].expand(-1, -1, 3), padding=1);
        F.conv2d(a.view(-1, 1, 2, 2), b[:2].view(2, 1, 2, 2), padding=1);
        F.max_pool2d(k.relu().view(-1, 1, 2, 2), 2, 1, 1)
    """,
    "losses": """
        F.mse_loss(a, b); F.l1_loss(a, b); F.smooth_l1_loss(a, b); F.huber_loss(a, b);
        F.cross_entropy(a, batch); F.binary_cross_entropy_with_logits(a, p)
    """,
    "views": """
        a.view(-1); a.view(-1, 2, 2); a.t().reshape(-1); a.view(-1, 2); a.view(4, -1);
        a.t().contiguous().view(-1, 4); a[None].squeeze(0); a[:, :1].squeeze(); a.flatten()[3:];
        a.view(-1, 2, 2).permute(2, 0, 1); a.unflatten(1, (2, 2)).transpose(0, 2); a.t().t();
        (a[:, None] * b).view(-1, 4); (a[:, None] * b).reshape(len(a), -1); a.mT.clone()
    """,
    "slices": """
        a[0]; a[-1]; a[1:]; a[:-1]; a[-3:]; a[::2]; a[1:-1:3]; a[:, -2]; a[..., 1:3]; a[:99];
        a[len(a) // 2 :]; a.narrow(0, 2, 3); a.chunk(2, 1); a.split([1, 3], 1); a.unbind(1);
        a.split([2, len(a) - 2]); a[j[0] : j[0] + 2]; a[j[0]]; a.diff(dim=0);
        (b[0] * (a[1:] - a[:-1])).square().sum(1).sqrt()
    """,
    "joins": """
        torch.cat([a, b]); torch.cat([a, b], 1); torch.cat([a[:2], b, a[1:]]);
        torch.stack([a, b]); torch.stack([a, b], -1); torch.cat([a.new_empty(0), a]);
        a.repeat(2, 1); a[0].repeat(len(a), 1); a.repeat(2, 1, 2); a.repeat_interleave(2, 0);
        a.flip(0); a.flip(0, 1); a.roll(2, 0); a.roll(-1); F.pad(a, (1, -1, 2, 1), value=3.0)
    """,
    "diagonals": """
        a.diagonal(); a.diagonal(-1); a[:, 0].diag(); a.tril(); a.triu(1); torch.diag_embed(a);
        torch.eye(len(a)); torch.diagonal_scatter(a[:4], b[0])
    """,
    "factories": """
        torch.zeros(len(a), 2); a.new_ones(len(a)).sum(); torch.full_like(n, 3);
        torch.arange(len(a)); torch.arange(1, len(a), 2); torch.arange(0, 1, 0.25);
        torch.ones_like(a); torch.linspace(0, 1, 5); torch.tensor([1.5, 2]) * a[:, :2];
        torch.tensor(len(a)); torch.tensor([len(a), 4]); a / len(a) ** 0.5; a / float(len(a));
        F.one_hot(batch, 4); a[: int(0.7 * len(a))]; a * max(len(a), 8); a.new_full((2,), len(a));
        torch.zeros_like(m)
    """,
    "gathers": """
        a[i]; a[j]; n[i]; m[i]; a[:, d[0] % 4 - 4]; a[i, n[:, 0] % 4]; a[i[:, None], d % 4];
        a[torch.stack([i, j])]; a.index_select(0, j); a.index_select(1, d[0] % 4); a.take(n);
        a.take_along_dim(n[:1] % 4, 1); a.gather(0, column(j)); a.gather(1, n % 4);
        a.gather(0, spread(j, n)[:3, :2]); a.view(-1, 2, 2)[i, :, n[:, 0] % 2]; F.embedding(j, a);
        F.embedding(n % 3, a, 1)
    """,
    "masks": """
        a[m]; a[m[:, 1]]; a[:, m[0]]; a[m[:, 1], 1:]; a[m].mean(); a[a > 0].log().sum();
        a.masked_select(m); m.nonzero(); m[:, 1].nonzero(); torch.where(m); a.masked_fill(m, 2);
        a[m[:, 1]] * b[m[:, 1]]; torch.cat([a[m[:, 1]], b[~m[:, 1]]]) + p; a[a > 99].sum();
        a.masked_scatter(m, b); a[m[:, 1]].softmax(0); a[m[:, 1]][-1]; a / m.sum().item()
    """,
    "writes": """
        written(a, m, 0); written(a, m, b[m]); written(a, m[:, 1], b[0]); viewed(a, b);
        written(a, order(j), b); written(a, order(j) - len(j), 2.0); written(n, (i, -1), 5);
        written(a, (slice(None), torch.tensor([2, 0])), b[:, :2]); written(a, -1, b[0]);
        a.index_put((i,), b, accumulate=True); a.index_put((i, n[:, 0] % 4), b[:, 0], True);
        written((a[:, None] * b).view(-1, 4).view(len(a), -1, 4).transpose(0, 1), m[:,
        :1].expand(-1, len(a)), 0);
        a.clone().fill_(2); a.clone().copy_(n); a.clone().unsqueeze_(0).relu_()
    """,
    "scatters": """
        a.scatter_add(0, column(j), b); a.scatter_add(0, spread(j, n), b);
        a.scatter_add(1, n % 4, b); a.scatter(1, n[:, :1] % 4, b[:, :1]);
        a.scatter(0, column(j), 2.0); a.index_add(0, j, b, alpha=2); a.index_copy(0, order(j), b);
        a.index_fill(0, i, 3); n.scatter_add(0, column(j), d);
        a.new_zeros(3, 4).index_add(0, batch, a)
    """,
    "reducing scatters": """
        [a.scatter_reduce(0, column(j), b, how, include_self=own) for how in ("sum", "prod", "mean",
        "amax", "amin") for own in (True, False)];
        k.scatter_reduce(0, column(j), k.flip(0), "amax");
        n.scatter_reduce(0, column(j), d, "mean");
        n.scatter_reduce(1, d % 4, n, "amin", include_self=False);
        a.index_reduce(0, j, b, "amax");
        [segments(a, batch, how) for how in ("sum", "mean", "max")]
    """,
    "orders": """
        k.sort(dim=0, stable=True); k.sort(dim=1, descending=True, stable=True); a.topk(2, 0);
        n.argsort(dim=0, descending=True, stable=True); a.topk(2, 1, False);
        j.bincount(minlength=12); (k / k).argsort(dim=0, descending=True, stable=True);
        torch.bucketize(a, KINKS.sort()[0]); torch.searchsorted(j.sort()[0], n, right=True);
        batch.bincount(a[:, 0].detach());
        batch.unique_consecutive(return_inverse=True, return_counts=True);
        n.unique(return_inverse=True, return_counts=True); a.repeat_interleave(batch, 0)
    """,
    "no gradient": """
        a * a.detach(); a * a.data; unrecorded(a); a * a.max().item(); a / float(p.sum());
        a + (a.round() - a).detach()
    """,
    "gradients inside": """
        slope(lambda x: F.softplus(x[j] * b).sigmoid() * x.tanh()[:, :1], a);
        slope(lambda x: F.silu(x).norm(dim=1)[1:] * x.relu()[0, 0] + F.gelu(x).mean(), a);
        slope(lambda x: F.elu(x).softmax(1) * F.leaky_relu(x).log_softmax(0), a);
        slope(lambda x: F.layer_norm(x, [4]) * F.embedding(j, x.detach() * x), a)
    """,
}


def model_of(row):
    text = " ".join(TABLE[row].split()).replace(";", ",")
    names = [name for name in inputs(4, 0) if name == "batch" or re.search(rf"\b{name}\b", text)]
    return Calling(eval(f"lambda {', '.join(names)}: [{text}]"))


def given(model, rows, seed):
    return {name: x for name, x in inputs(rows, seed).items() if name in model.names}


@pytest.mark.slow
@pytest.mark.parametrize("row", TABLE)
def test_an_operation_agrees(row):
    model = model_of(row)
    twin = xgnn.flax.from_torch(model, **given(model, 7, 0))
    twin.set_capacities(**dict.fromkeys(twin.capacities, 40))
    other = given(model, 9, 1)
    assert_agrees(twin, model, other, padded(other))
