from collections.abc import Sequence

from xgnn import ops
from xgnn.layers.dense import Linear, LSTMCell, all_outputs, combine
from xgnn.spec import Array, Layer, Parts
from xgnn.spec.options import check_choice, check_count, set_option


class JumpingKnowledge(Layer):
    r"""Combines the outputs of all layers of a network into one row for each node.

    Xu et al. 2018, "Representation Learning on Graphs with Jumping Knowledge Networks".

    - `"cat"`: $[x^{(1)}_i, \dots, x^{(L)}_i]$
    - `"max"`: $\max_l x^{(l)}_i$
    - `"lstm"`: $\sum_l \alpha_{il} x^{(l)}_i$, where $\alpha_i$ is a softmax of scores from a
        bidirectional LSTM that reads the layers in order

    Call it with a list of arrays of shape `[nodes, channels]`. It returns `[nodes, channels]`, or
    the sum of the widths for `"cat"`.

    Args:
        mode: Which of the three formulas to use.
        channels: The width of each layer's output, which only `"lstm"` needs.
        num_layers: The number of layers $L$, which only `"lstm"` needs.
    """

    mode: str
    channels: int | None = None
    num_layers: int | None = None

    def __post_init__(self) -> None:
        set_option(self, "mode", str(self.mode).lower())
        check_choice("mode", self.mode, ("cat", "max", "lstm"))
        if self.mode == "lstm":
            check_count("channels", self.channels, 1)
            check_count("num_layers", self.num_layers, 1)

    def _hidden(self) -> int:
        return (self.num_layers or 0) * (self.channels or 0) // 2

    def parts(self) -> dict[str, object]:
        if self.mode != "lstm":
            return {}
        lstm = LSTMCell(self.channels or 0, self._hidden(), bidirectional=True)
        return {"lstm": lstm, "att": Linear(2 * self._hidden(), 1)}

    def forward(self, m: Parts, xs: Sequence[Array]) -> Array:
        if not isinstance(xs, (tuple, list)) or not xs:
            raise TypeError(f"xs has type {type(xs).__name__}; expected a list of arrays")
        if self.mode != "lstm":
            return combine(xs, self.mode)
        zeros = ops.zeros_like(xs[0], shape=(xs[0].shape[0], self._hidden()))
        both = [
            ops.stack(all_outputs(m.lstm, xs, (zeros, zeros), back), 1) for back in (False, True)
        ]
        stacked: Array = ops.stack(xs, 1)
        return (stacked * ops.softmax(m.att(ops.concat(both)), dim=1)).sum(1)
