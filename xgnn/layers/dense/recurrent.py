"""The recurrent cells inside other layers, with the weights and the gate order of torch's."""

from collections.abc import Sequence

from xgnn import ops
from xgnn.spec import Array, Layer, Parameter, Parts, Uniform


def _weights(
    inputs: int, hidden: int, gates: int, bias: bool, suffix: str = ""
) -> dict[str, object]:
    init, rows = Uniform(hidden**-0.5), gates * hidden
    return {
        f"weight_ih{suffix}": Parameter((rows, inputs), init),
        f"weight_hh{suffix}": Parameter((rows, hidden), init),
        f"bias_ih{suffix}": Parameter((rows,), init) if bias else None,
        f"bias_hh{suffix}": Parameter((rows,), init) if bias else None,
    }


def _gates(m: Parts, side: str, x: Array, count: int) -> Sequence[Array]:
    return ops.split(ops.linear(x, getattr(m, f"weight_{side}"), getattr(m, f"bias_{side}")), count)


class GRUCell(Layer):
    """The gated recurrent unit of Cho et al. 2014. A call takes one step from x and the state."""

    channels: int
    bias: bool = True

    def parts(self) -> dict[str, object]:
        return _weights(self.channels, self.channels, 3, self.bias)

    def forward(self, m: Parts, x: Array, state: Array) -> Array:
        new, old = _gates(m, "ih", x, 3), _gates(m, "hh", state, 3)
        reset, keep = ops.sigmoid(new[0] + old[0]), ops.sigmoid(new[1] + old[1])
        return (1 - keep) * ops.tanh(new[2] + reset * old[2]) + keep * state


class LSTMCell(Layer):
    """Hochreiter and Schmidhuber 1997. A call takes one step, and returns (output, memory)."""

    in_channels: int
    channels: int
    bidirectional: bool = False

    def parts(self) -> dict[str, object]:
        parts = _weights(self.in_channels, self.channels, 4, True, "_l0")
        if self.bidirectional:
            parts |= _weights(self.in_channels, self.channels, 4, True, "_l0_reverse")
        return parts

    def forward(
        self, m: Parts, x: Array, state: tuple[Array, Array], reverse: bool = False
    ) -> tuple[Array, Array]:
        suffix = "_l0_reverse" if reverse else "_l0"
        new, old = _gates(m, f"ih{suffix}", x, 4), _gates(m, f"hh{suffix}", state[0], 4)
        write, keep, value, show = [a + b for a, b in zip(new, old, strict=True)]
        memory = ops.sigmoid(keep) * state[1] + ops.sigmoid(write) * ops.tanh(value)
        return ops.sigmoid(show) * ops.tanh(memory), memory
