from collections.abc import Sequence
from typing import cast

import numpy as np

from xgnn import ops
from xgnn.layers.norm.base import Norm, affine_parts
from xgnn.spec import Array, Batch, Parts, Size, single
from xgnn.spec.options import check_choice, check_count


class HeteroLayerNorm(Norm):
    r"""Layer normalisation with separate weights for each type of node.

    Ba, Kiros and Hinton 2016, "Layer Normalization".

    $$
    x'_i = \gamma_t \odot \frac{x_i - \mu_i}{\sqrt{\sigma_i^2 + \epsilon}} + \beta_t
    $$

    where $t$ is the type of node $i$, and $\mu_i$ and $\sigma_i^2$ are the mean and the variance
    over that node's channels.

    Call it with `x` of shape `[nodes, in_channels]` and `type_vec` of shape `[nodes]`. For nodes
    that are sorted by type, you can pass their offsets `type_ptr`, of shape `[num_types + 1]`,
    which then replace `type_vec`. A node with -1 in `type_vec` or in the keyword `batch` is
    padding. It returns the shape of `x`.

    Args:
        in_channels: The width of the input.
        num_types: The number of types.
        eps: The $\epsilon$ that is added to the variance.
        affine: Whether to learn $\gamma$ and $\beta$.
        mode: Which values the statistics cover. Only `"node"` is supported.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    num_types: int
    eps: float = 1e-5
    affine: bool = True
    mode: str = "node"
    device: object = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("num_types", self.num_types, 1)
        check_choice("mode", self.mode, ("node",))

    def parts(self) -> dict[str, object]:
        return affine_parts((self.num_types, self.in_channels), self.affine)

    def forward(  # type: ignore[override]
        self,
        m: Parts,
        x: Array,
        type_vec: Array | None = None,
        type_ptr: Array | Sequence[int] | None = None,
        *,
        batch: Batch = None,
        batch_size: Size | None = None,
    ) -> Array:
        rows = ops.widen(ops.dense_features(single(self, x), self.in_channels))
        if type_ptr is not None:
            is_list = isinstance(type_ptr, list | tuple)
            offsets = cast(Array, np.asarray(type_ptr) if is_list else type_ptr)
            type_vec = ops.targets(ops.group_rows(rows, ptr=offsets)[0])
        if type_vec is None:
            raise ValueError("type_vec and type_ptr are both missing; give one of them")
        types = ops.group_types(rows, type_vec, self.num_types, ops.Members(rows, batch).index)
        centred = rows - rows.mean(-1)[:, None]
        out = centred * ((centred * centred).mean(-1)[:, None] + self.eps) ** -0.5
        if m.weight is not None:
            out = out * ops.gather_dst(types, m.weight) + ops.gather_dst(types, m.bias)
        return ops.promoted(ops.rounded_like(out, x), m.weight)
