"""Each operation that a program holds has torch's value, dtype and gradient, at its kinks too."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from support.message_programs import fused_and_not
from torch.testing import assert_close

import xgnn
from xgnn import ops
from xgnn.messages.torch_eager import EagerRecording

FINITE = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, -3.0, 6.0, 0.1, 25.0, -40.0]
WILD = [math.inf, -math.inf, math.nan]
WEIGHT = torch.linspace(-1, 1, 24, dtype=torch.float64).reshape(4, 6)


def table(text):
    return [row.strip() for line in text.strip().splitlines() for row in line.split(";")]


ELEMENTWISE = table("""
    -a; a.exp(); a.expm1(); a.log(); a.log1p(); a.sqrt(); a.sin(); a.cos(); a.tanh(); a.sigmoid()
    a.erf(); a.reciprocal(); a.rsqrt(); a.abs(); a.square(); a.sign() * b; a.log2(); a.log10()
    a + b; torch.add(a, other=b, alpha=2); a.sub(b, alpha=0.5); 1 - a; torch.rsub(a, b, alpha=3)
    a * b; a / b; 2 / a; a / 0; torch.div(a, b, rounding_mode=None); a + True
    a**0; a**1; a**2; a**3; a**5; a**0.5; a**-1; a**-0.5; a**-2; a**1.5; 2**a; 0**a; a**b
    torch.maximum(a, b); torch.minimum(a, b); torch.max(a, b); torch.addcmul(a, a, b, value=2)
    torch.addcdiv(a, a, b, value=2)
    a.clamp(-1, 1); a.clamp(min=0); a.clamp(max=0.5); a.clamp_min(1); a.clamp_max(1); a.clip(1, -1)
    a.relu(); F.leaky_relu(a); F.leaky_relu(a, negative_slope=-2); F.relu6(a); F.hardtanh(a)
    F.prelu(a, a.new_full([1], 0.25)); F.elu(a); F.elu(a, alpha=2); F.selu(a); F.celu(a, 0.5)
    F.silu(a); F.mish(a); F.gelu(a); F.gelu(a, approximate='tanh'); F.softsign(a); F.tanhshrink(a)
    F.softplus(a); F.softplus(a, beta=2, threshold=1); F.logsigmoid(a); F.threshold(a, 1, 5)
    (a < b) * a; (a <= 1) * b; (a > 0.1) * b; (a >= b).to(a.dtype); (a == b) * a; (a != b) * a
    (~(a > 0) & (b > 0) | (a == 1)) * a; torch.logical_not(a > b) * a; a.bool() * b
    torch.where(a > b, a, b); torch.where(a > 0, a, 0); torch.where(a > 0, 1.0, 2.0) * b
    a.where(b > 0, b); a.masked_fill(b > 0, -math.inf); a.detach() * b; a.clone(); a.isnan() * b
    a.nan_to_num(); a.nan_to_num(1, 2, 3)
    (a * 2).add_(b); (a * 2).relu_(); (a * 2).clamp_(max=1); (a + b).masked_fill_(b > 0, 2)
    F.elu(a + b, inplace=True); F.silu(a + b, inplace=True); F.hardtanh(a + b, inplace=True)
""")
ALONG_A_ROW = table("""
    a.sum(1); a.sum(dim=-1, keepdim=True); h.sum((1, 2)); h.sum(axis=1); h.mean(1); h.mean([-1, 1])
    a.amax(1); h.amin(dim=-1, keepdim=True); a.var(1); h.var(-1, unbiased=False); h.std(dim=2)
    a.var(1, correction=2); a.norm(dim=1); h.norm(p=1, dim=-1); torch.linalg.norm(a, dim=-1)
    F.normalize(a); a.logsumexp(1)
    F.layer_norm(a, [6]); F.layer_norm(h, [2, 3], w[:2, :3], w[2:, 3:], eps=0.1); F.rms_norm(a, [6])
    a.softmax(-1); h.log_softmax(dim=2); F.glu(a); torch.linalg.vecdot(a, b)
    torch.linalg.cross(h, b.view(-1, 2, 3)); torch.cross(a[:, :3], b[:, 3:], dim=1)
    F.linear(a, w); F.linear(a, w, bias=w[:, 0]); F.linear(h, w[:, :3], w[:, 0]); a @ w.T; a @ w[0]
    h @ w[:3]; torch.addmm(b[:, :4], a, w.T)
    F.batch_norm(a, w[0].detach(), w[1].detach() ** 2, w[2], w[3])
    h @ b.view(-1, 3, 2); torch.bmm(a[:, None], b[:, :, None])
    a[:, :, None] * b[:, None]; h * w[:2, :1]; a * w[0, 0]; a * b[:, :1]; a * torch.arange(6)
    torch.cat([a, b], 1); torch.cat(tensors=(h, h), dim=-1); torch.stack([a, b], -1)
    torch.hstack([a, b]); h.flatten(1); a.unflatten(1, (3, 2)); a.reshape(len(a), -1, 2)
    a[:, None].expand(-1, 2, -1); a[:, :1].expand_as(b); a[:, None].squeeze(1); a[:, :1].squeeze()
    a[:, 1::2]; a[..., -1]; a[:, -4:100]; a[:]; a.narrow(1, 1, 2); a.chunk(4, 1)[2]; h.unbind(1)[1]
    a.split([1, 5], dim=-1)[1]; a.split(4, 1)[1]; h.permute(0, 2, 1); h.mT.reshape(-1, 6)
    a.flip(-1); a.repeat(1, 2); a.repeat_interleave(2, dim=1); h.movedim(1, 2).contiguous()
    a.roll(2, 1); F.pad(a, (1, 2)); a + torch.ones_like(a); a.type_as(b); a.sum(1) * b[:, 0]
""")
DTYPES = table("""
    a * w[0, 0]; a * w[0]; a * torch.tensor(2); a * torch.arange(6); a.float() + b; a.double() * b
    (a > 0) * 2.5; (a > 0) * w[0, 0]; torch.cat([a, b.float()], 1); a.sum(1, dtype=torch.float64)
    a.softmax(1, dtype=torch.float32); torch.where(a > 0, a, w[0, 0]); (a > 0.1) * b; (a == 0.1) * b
    (a <= w.new_tensor(0.1)) * b; (a.double() > 0.1) * b; a.masked_fill(b > 0, 1)
    a.double().float().double()
    a * torch.tensor(2**40 + 1); a * (w[0] > 0); (a > 0) + (b > 0) * a
""")
STORED = table("(a * 2).add_(w[0]); (a > 0).sum(1) * b[:, 0]; a.long() * b; (a > 0) / 2")
REFUSED = table("""
    a + b[:, :4]; a + w; a @ w; F.linear(a, w.T); F.linear(a, w.float()); F.linear(a, w, w[0])
    a.view(-1, 5); a.view(len(a), -1, -1); a.view(len(a), -2, -3); a.sum(2); a.sum((1, 1)); a[:, 6]
    a.expand(-1, 7); a.squeeze(2); a.unsqueeze(4); a.split([1, 2], 1); a.split([7, -1], 1)
    h.permute(0, 1, 1); h.permute(3, 1, 2); a.flip(1, 1); torch.cat([a, h], 1); torch.cat([a, b], 3)
    torch.stack([a, b[:, :2]], 1); F.layer_norm(a, [5]); F.layer_norm(a, [6], w[0, :1])
    torch.where(a, a, b); a.masked_fill(b, 0); (a > 0) - (b > 0); a - (b > 0); -(a > 0); a.clamp()
    F.gelu(a, approximate='no'); a[:, :1].clone().add_(b); (a > 0).softmax(1); a.mm(w[0])
    a.masked_fill(b > 0, w[0]); F.prelu(a, w[0].float()); a.repeat(1, -1); a[:, ::-1]; h.mm(w[:3])
    a.half().masked_fill(b > 0, -1e9); F.layer_norm(a, [6], w[0].float()); a.softmax(2)
    torch.addmm(w[0, :4].float(), a, w.T); a[:, :1].expand(-1, 6).add_(1); F.hardtanh(a, 1, -1)
""")
ERRORS = RuntimeError, IndexError, ValueError, AssertionError


def outcome(text, a, b, is_hoisted=False):
    """The rows of the expression and their gradients, where each node has one edge."""
    a, b, w = [x.clone().requires_grad_() for x in (a, b, WEIGHT)]

    def message(a_j, b_j, b_i):
        names = {"F": F, "a": a_j, "b": b_j if is_hoisted else b_i, "w": w}
        if not is_hoisted:  # with a value of the other end, a step has to run in the kernel
            names["a"] = torch.where(b_i == 12345, b_i.detach(), a_j)
        names["h"] = names["a"].view(-1, 2, a.shape[1] // 2)
        return eval(text, globals() | names)

    out = ops.propagate(torch.arange(len(a)).expand(2, -1), message, a=a, b=b)
    if not out.requires_grad:
        return out, [torch.zeros_like(x) for x in (a, b, w)]
    cotangent = torch.linspace(1, 2, out.numel()).view(out.shape).to(out.dtype)
    return out, list(torch.autograd.grad(out, (a, b, w), cotangent, materialize_grads=True))


@pytest.fixture
def nothing_stored(monkeypatch):
    def refuse(self, record):
        pytest.fail(f"{record.call.name} was stored")

    monkeypatch.setattr(EagerRecording, "compute", refuse)


def pairs(values, dtype=torch.float64):
    a, b = torch.tensor([*itertools.product(values, values)], dtype=dtype).T
    return a[:, None].repeat(1, 2), b[:, None].repeat(1, 2)


def rows(dtype=torch.float64):
    """With a row of zeros, one of equal values, and one with a tie at each end."""
    special = [[0] * 6, [1] * 6, [2, 2, 0.1, 1, -1, -1]]
    return [torch.cat([torch.randn(8, 6), torch.tensor(special)]).to(dtype) for _ in range(2)]


@pytest.mark.parametrize("is_hoisted", [False, True], ids=["in the kernel", "hoisted"])
@pytest.mark.parametrize("text", ELEMENTWISE)
def test_elementwise(text, is_hoisted, nothing_stored):
    """Gradients have to agree where the operands and the result are finite, and torch has one."""
    a, b = pairs(FINITE + WILD)
    fuses = None if is_hoisted else True
    ours, theirs = fused_and_not(lambda: outcome(text, a, b, is_hoisted), fuses)
    assert_close(ours[0], theirs[0], equal_nan=True)
    for found, expected in zip(ours[1][:2], theirs[1][:2], strict=True):
        is_defined = a.isfinite() & b.isfinite() & ~expected.isnan() & theirs[0].isfinite()
        assert_close(found[is_defined], expected[is_defined])


@pytest.mark.parametrize("is_hoisted", [False, True], ids=["in the kernel", "hoisted"])
@pytest.mark.parametrize("text", ALONG_A_ROW)
def test_along_a_row(text, is_hoisted, nothing_stored):
    a, b = rows()
    fuses = None if is_hoisted else True
    assert_close(*fused_and_not(lambda: outcome(text, a, b, is_hoisted), fuses))


@pytest.mark.parametrize("text", ALONG_A_ROW[:27])
def test_a_row_that_is_not_finite(text, nothing_stored):
    a, b = rows()
    a[0, 0], a[1, 1], a[2, 2], a[3], a[4] = *WILD, -math.inf, math.inf
    ours, theirs = fused_and_not(lambda: outcome(text, a, b))
    assert_close(ours[0], theirs[0], equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("text", DTYPES + STORED)
def test_dtypes(text, dtype):
    """The operands have few digits, so that little but a wrong cast could show."""
    a, b = rows(dtype)
    a[:8], b[:8] = (a[:8] * 8).round() / 8, (b[:8] * 8).round() / 8
    ours, theirs = fused_and_not(lambda: outcome(text, a, b), None if text in STORED else True)
    assert_close(ours[0], theirs[0])
    assert [x.dtype for x in ours[1]] == [x.dtype for x in theirs[1]]


@pytest.mark.parametrize("text", REFUSED)
def test_a_mistake_gets_torchs_own_error(text):
    errors = []
    for mode in ("never", "always"):
        with xgnn.fusion(mode), pytest.raises(ERRORS) as caught:
            outcome(text, *rows())
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]
