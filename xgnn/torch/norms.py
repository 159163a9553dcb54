"""The bases of the norms' modules. Where no row is padding, eager calls run torch's fused norms."""

import dataclasses
from typing import Any

import torch
from torch import Tensor, nn

from xgnn.layers.norm import BatchNorm1d, LayerNorm, Norm
from xgnn.ops.frameworks import torch_namespace
from xgnn.spec import Layer
from xgnn.spec.edge_norms import check_padding_is_known, is_on_edges
from xgnn.torch.modules import SpecModule, base_of
from xgnn.torch_bridge.internals import is_unwatched, may_be_replayed

_xp = torch_namespace()
# On a CPU torch adds the rows one by one in float32, which is off by 2e-5 at 100,000 rows.
_MOST_CPU_ROWS = 1 << 15


def _has_only_real_rows(x: Any, batch: Any, width: int, *own: Tensor | None) -> bool:
    """Whether x is several rows of this width, in the dtype of the norm's own arrays."""
    if not is_unwatched() or may_be_replayed() or not _xp.are_plain_floats(x, *own):
        return False
    if x.ndim != 2 or x.shape[0] < 2 or x.shape[1] != width:
        return False
    if batch is None:
        return True
    if not isinstance(batch, Tensor) or batch.dtype != torch.int64 or batch.shape != x.shape[:1]:
        return False
    if type(batch) is not Tensor or batch.device != x.device or not _xp.can_read(batch):
        return False

    def look() -> bool:
        return bool(batch.min() >= 0)

    return look() if batch.is_cpu else _xp.checked_once([batch], "has no negative", look)


@base_of(lambda spec_type: issubclass(spec_type, Norm))
class NormModule(SpecModule):
    def _build(self, spec: Layer) -> None:
        """The option `device` says only where the module starts, so the spec does not keep it."""
        device = getattr(spec, "device", None)
        super()._build(spec if device is None else dataclasses.replace(spec, device=None))  # type: ignore[type-var]
        self.to(device)

    def reset_running_stats(self) -> None:
        """Starts the running statistics afresh."""
        for norm in self.modules():
            if getattr(norm, "running_mean", None) is not None:
                nn.BatchNorm1d.reset_running_stats(norm)  # type: ignore[arg-type]


@base_of(lambda spec_type: issubclass(spec_type, BatchNorm1d))
class BatchNormModule(NormModule, nn.BatchNorm1d):
    @property
    def num_features(self) -> int:  # type: ignore[override]
        return self.in_channels  # type: ignore[no-any-return]

    @staticmethod
    def _eager_forward(m: Any, x: Any, batch: Any = None, batch_size: Any = None) -> Any:
        spec = m.spec
        weight, bias, mean, variance = m.weight, m.bias, m.running_mean, m.running_var
        is_fit = type(spec) is BatchNorm1d and spec.momentum is not None and not is_on_edges()
        is_fit = is_fit and _has_only_real_rows(x, batch, spec.in_channels, weight, mean)
        if not is_fit or (x.shape[0] > _MOST_CPU_ROWS and x.is_cpu):
            return spec.forward(m, x, batch, batch_size)
        options = spec.momentum, spec.eps, x.is_cuda and torch.backends.cudnn.enabled
        if mean is not None and not m.training:
            # A CPU scales before it centres, which loses the digits of a narrow column. The
            # variance is a copy, since the backward pass reads it and would not notice an update.
            statistics = torch.zeros_like(mean), variance.clone()
            return torch.batch_norm(x - mean, weight, bias, *statistics, False, *options)
        check_padding_is_known()
        # A CPU's mean of a column that is far from 0 is off by more than a narrow column's spread.
        origin = x.data[0] if x.is_cpu else None
        x = x if origin is None else x - origin
        if mean is None or not spec.track_running_stats:
            return torch.batch_norm(x, weight, bias, None, None, True, *options)
        # Through `.data`, so that the backward pass, which reads neither, allows a later update.
        out = torch.batch_norm(x, weight, bias, mean.data, variance.data, True, *options)
        if origin is not None:
            mean.add_(origin, alpha=spec.momentum)
        m.num_batches_tracked.add_(1)
        return out


@base_of(lambda spec_type: spec_type is LayerNorm)
class LayerNormModule(NormModule):
    @staticmethod
    def _eager_forward(m: Any, x: Any, batch: Any = None, batch_size: Any = None) -> Any:
        spec = m.spec
        weight, width = m.weight, spec.in_channels
        if spec.mode == "node" and _has_only_real_rows(x, batch, width, weight):
            return torch.layer_norm(x, (width,), weight, m.bias, spec.eps)
        return spec.forward(m, x, batch, batch_size)
