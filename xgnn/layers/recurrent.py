"""The recurrent cells inside other layers, with the weights and the gate order of torch's."""

from typing import Any

from xgnn import ops
from xgnn.core.arrays import Array
from xgnn.spec import Layer, Parameter, Uniform


def _weights(inputs: int, hidden: int, gates: int, bias: bool, suffix: str = "") -> dict[str, Any]:
    init, rows = Uniform(hidden**-0.5), gates * hidden
    return {
        f"weight_ih{suffix}": Parameter((rows, inputs), init),
        f"weight_hh{suffix}": Parameter((rows, hidden), init),
        f"bias_ih{suffix}": Parameter((rows,), init) if bias else None,
        f"bias_hh{suffix}": Parameter((rows,), init) if bias else None,
    }


def _gates(m: Any, side: str, x: Array, count: int, width: int) -> list[Array]:
    joined = ops.linear(x, getattr(m, f"weight_{side}"), getattr(m, f"bias_{side}"))
    return [joined[:, gate * width : (gate + 1) * width] for gate in range(count)]


class GRUCell(Layer):
    """Cho et al. 2014."""

    channels: int
    bias: bool = True

    def parts(self) -> dict[str, Any]:
        return _weights(self.channels, self.channels, 3, self.bias)

    def forward(self, m: Any, x: Array, state: Array) -> Array:
        new, old = _gates(m, "ih", x, 3, self.channels), _gates(m, "hh", state, 3, self.channels)
        reset, keep = ops.sigmoid(new[0] + old[0]), ops.sigmoid(new[1] + old[1])
        return (1 - keep) * ops.tanh(new[2] + reset * old[2]) + keep * state


class LSTMCell(Layer):
    """Hochreiter and Schmidhuber 1997. A call takes one step, and returns (output, memory)."""

    in_channels: int
    channels: int
    bidirectional: bool = False

    def parts(self) -> dict[str, Any]:
        parts = _weights(self.in_channels, self.channels, 4, True, "_l0")
        if self.bidirectional:
            parts |= _weights(self.in_channels, self.channels, 4, True, "_l0_reverse")
        return parts

    def forward(
        self, m: Any, x: Array, state: tuple[Array, Array], reverse: bool = False
    ) -> tuple[Array, Array]:
        suffix = "_l0_reverse" if reverse else "_l0"
        new = _gates(m, f"ih{suffix}", x, 4, self.channels)
        old = _gates(m, f"hh{suffix}", state[0], 4, self.channels)
        write, keep, value, show = [a + b for a, b in zip(new, old, strict=True)]
        memory = ops.sigmoid(keep) * state[1] + ops.sigmoid(write) * ops.tanh(value)
        return ops.sigmoid(show) * ops.tanh(memory), memory
