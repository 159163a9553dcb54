from xgnn import ops
from xgnn.layers.dense.linear import Linear
from xgnn.layers.norm import BatchNorm1d, Norm
from xgnn.spec import Array, Batch, Parts, Size, single, with_batch
from xgnn.spec.options import check_count

_DISTANCES_AT_ONCE = 1 << 22


class DiffGroupNorm(Norm):
    r"""Softly assigns the nodes to groups, and normalises each group by itself.

    Zhou et al. 2020, "Towards Deeper Graph Neural Networks with Differentiable Group
    Normalization".

    $$
    \begin{aligned}
    S &= \operatorname{softmax}(X W^\top) \\
    X' &= X + \lambda \sum_g \operatorname{BatchNorm}_g(S_{:g} \odot X)
    \end{aligned}
    $$

    where the softmax is over the groups $g$.

    Call it with `x` of shape `[nodes, in_channels]`, and optionally `batch` of shape `[nodes]`. A
    node with -1 in `batch` is padding, and is left out of the statistics. It returns the shape of
    `x`.

    Args:
        in_channels: The width of the input.
        groups: The number of groups.
        lamda: The factor $\lambda$ of the normalised groups.
        eps: What the batch norms add to the variance.
        momentum: The share of each batch in the running statistics. None averages all batches
            equally.
        affine: Whether the batch norms learn a weight and a bias.
        track_running_stats: Whether evaluation uses running statistics. Otherwise it uses the
            statistics of its input.
        device: The device on which a torch module starts. The JAX hosts ignore it.
    """

    in_channels: int
    groups: int
    lamda: float = 0.01
    eps: float = 1e-5
    momentum: float | None = 0.1
    affine: bool = True
    track_running_stats: bool = True
    device: object = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("groups", self.groups, 1)

    def parts(self) -> dict[str, object]:
        options = self.eps, self.momentum, self.affine, self.track_running_stats
        return {
            "lin": Linear(self.in_channels, self.groups, bias=False),
            "norm": BatchNorm1d(self.groups * self.in_channels, *options),
        }

    def forward(
        self, m: Parts, x: Array, batch: Batch = None, batch_size: Size | None = None
    ) -> Array:
        x = ops.dense_features(single(self, x), self.in_channels)
        rows, groups, width = x.shape[0], self.groups, self.in_channels
        shares = ops.softmax(m.lin(x), dim=-1)[:, :, None] * x[:, None]
        normalised = with_batch(m.norm, shares.reshape(rows, groups * width), batch, None)
        return x + self.lamda * normalised.reshape(rows, groups, width).sum(1)

    @staticmethod
    def group_distance_ratio(x: Array, y: Array, eps: float = 1e-5) -> float:
        r"""How far apart the classes lie, compared with their spread. Over-smoothing lowers it.

        $$
        \frac{\sum_c B_c / (C - 1)^2}{\sum_c W_c / C + \epsilon}
        $$

        where $C$ is the number of classes, $B_c$ is the mean distance from a node of class $c$ to a
        node of another class, and $W_c$ is the mean distance between two nodes of class $c$. The
        result is a Python number, so the call cannot be traced.

        Args:
            x: The features, `[nodes, features]`.
            y: Each node's class, or -1 to leave the node out. A class with no nodes does not count.
            eps: The $\epsilon$ in the divisor.
        """
        x = ops.widen(ops.stop_gradient(ops.dense_features(x)))
        classes, x = ops.group_rows(x, ops.index_array(y, "y"))
        sizes = ops.degree(classes, dtype=x.dtype)
        if (count := int((sizes > 0).sum())) < 2:
            raise ValueError(f"y has nodes of {count} classes; expected at least 2")
        # Centred, so that the products below keep the digits of the differences.
        x = ops.Members(x, y).masked(x - ops.aggregate(classes, x).sum(0) / sizes.sum())
        squares, step = (x * x).sum(-1), max(_DISTANCES_AT_ONCE // x.shape[0], 1)
        to_classes = []  # for each class and each node, the sum of the distances between them
        for start in range(0, x.shape[0], step):
            block = slice(start, start + step)
            squared = squares[:, None] + squares[block] - 2 * ops.linear(x, x[block])
            to_classes.append(ops.aggregate(classes, ops.sqrt(ops.relu(squared))))
        sums = ops.aggregate(classes, ops.concat(to_classes).T)
        own, sizes = ops.einsum("cc->c", sums), ops.maximum(sizes, 1.0)
        between = (sums.sum(1) - own) / (sizes * ((y >= 0).sum() - sizes))
        within = own / (sizes * sizes)
        return float((between.sum() / (count - 1) ** 2 / (within.sum() / count + eps)).item())
