from typing import Any

from xgnn import ops
from xgnn.layers.models.label_propagation import LabelPropagation, label_rows
from xgnn.spec import Adj, Array, Layer, Parts, Shard, method, single

# An error that `autoscale` would multiply by more than this is negligible, and is not scaled.
_MOST_SCALE = 1000


class CorrectAndSmooth(Layer):
    r"""Improves a classifier's predictions by propagating the known labels over the graph.

    Huang et al. 2021, "Combining Label Propagation and Simple Models Out-performs Graph Neural
    Networks".

    A call runs `correct` and then `smooth`, each with a `LabelPropagation`:

    $$
    \begin{aligned}
    Y_1 &= \hat{Y} + s \operatorname{propagate}_1(E) \\
    Y' &= \operatorname{propagate}_2(Y_2)
    \end{aligned}
    $$

    $E$ holds the errors of the predictions $\hat{Y}$ at the known nodes, and zeros elsewhere. $Y_2$
    is $Y_1$ with the true labels at the known nodes.

    The call and both methods return new predictions of shape `[nodes, classes]`. They take these
    arguments:

    - `y_soft`, of shape `[nodes, classes]`: the predicted probabilities.
    - `y_true`: a class or a row of floats for each node of the mask, in the mask's order.
    - `mask`: the nodes with known labels, as booleans, or as indices with -1 for padding.
    - `edge_index`: the edges.
    - `edge_weight`, which is optional and read as in `LabelPropagation`.

    Args:
        num_correction_layers: The number of steps of the propagation in `correct`.
        correction_alpha: The `alpha` of the propagation in `correct`.
        num_smoothing_layers: The number of steps of the propagation in `smooth`.
        smoothing_alpha: The `alpha` of the propagation in `smooth`.
        autoscale: Whether $s$ scales each node's propagated error to the mean L1 norm of the known
            errors. Otherwise the known errors are held fixed while they spread.
        scale: The factor $s$ if `autoscale` is off.
    """

    num_correction_layers: int
    correction_alpha: float
    num_smoothing_layers: int
    smoothing_alpha: float
    autoscale: bool = True
    scale: float = 1.0

    def __post_init__(self) -> None:
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "prop1": LabelPropagation(self.num_correction_layers, self.correction_alpha),
            "prop2": LabelPropagation(self.num_smoothing_layers, self.smoothing_alpha),
        }

    def forward(self, m: Parts, y_soft: Array, *args: Any, **kwargs: Any) -> Array:
        return m.smooth(m.correct(y_soft, *args, **kwargs), *args, **kwargs)

    def _known(self, y_soft: Array, y_true: Array, mask: Array) -> tuple[Array, Array]:
        """Flags [nodes, 1] for the nodes of the mask, and the labels [nodes, classes]."""
        labels = label_rows("y_true", y_true, ops.width(single(self, y_soft)), y_soft.dtype)
        both = ops.concat([ops.ones_like(labels[:, :1]), labels])
        both = ops.unmask(both, mask, y_soft.shape[0], name="y_true")
        return both[:, :1] != 0, both[:, 1:]

    @method
    def correct(
        self,
        m: Parts,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
    ) -> Array:
        """Spreads the known nodes' errors over the graph, and adds them to the predictions."""
        if isinstance(edge_index, Shard):
            raise TypeError("CorrectAndSmooth.correct takes no Shard; give it the whole graph")
        is_known, labels = self._known(y_soft, y_true, mask)
        errors = ops.where(is_known, labels - y_soft, 0)

        def post_step(spread: Array) -> Array:
            return spread.clip(-1, 1) if self.autoscale else ops.where(is_known, errors, spread)

        spread = m.prop1(errors, edge_index, edge_weight=edge_weight, post_step=post_step)
        if not self.autoscale:
            return y_soft + self.scale * spread
        wanted = ops.abs(ops.widen(errors)).sum() / is_known.sum().clip(1)
        found = ops.abs(ops.widen(spread)).sum(1)[:, None]
        is_slight = (found == 0) | (wanted > _MOST_SCALE * found)
        scale = ops.where(is_slight, 1, wanted / ops.where(is_slight, 1, found))
        return y_soft + ops.rounded_like(scale, spread) * spread

    @method
    def smooth(
        self,
        m: Parts,
        y_soft: Array,
        y_true: Array,
        mask: Array,
        edge_index: Adj,
        edge_weight: Array | None = None,
    ) -> Array:
        """Puts the known labels in place of their predictions, and spreads all over the graph."""
        is_known, labels = self._known(y_soft, y_true, mask)
        return m.prop2(ops.where(is_known, labels, y_soft), edge_index, edge_weight=edge_weight)
