"""The recurrent cells inside other layers, with the weights and the gate order of torch's."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias, cast

from xgnn import ops
from xgnn.spec import Array, Layer, Parameter, Part, Parts, Random, Uniform, spec_of
from xgnn.spec.options import check_count, check_probability

# What a layer of cells passes from step to step: its output, and then an LSTM's memory.
State: TypeAlias = tuple[Array, ...]
_Step: TypeAlias = Callable[..., State]


def _weights(
    inputs: int, hidden: int, gates: int, bias: bool, suffix: str = "", projected: int = 0
) -> dict[str, object]:
    init, rows = Uniform(hidden**-0.5), gates * hidden
    parts: dict[str, object] = {
        f"weight_ih{suffix}": Parameter((rows, inputs), init),
        f"weight_hh{suffix}": Parameter((rows, projected or hidden), init),
        f"bias_ih{suffix}": Parameter((rows,), init) if bias else None,
        f"bias_hh{suffix}": Parameter((rows,), init) if bias else None,
    }
    return parts | (
        {f"weight_hr{suffix}": Parameter((projected, hidden), init)} if projected else {}
    )


def _gates(m: Parts, side: str, x: Array, count: int) -> Sequence[Array]:
    return ops.split(ops.linear(x, getattr(m, f"weight_{side}"), getattr(m, f"bias_{side}")), count)


def _gru_step(m: Parts, suffix: str, x: Array, state: Array) -> Array:
    new, old = _gates(m, f"ih{suffix}", x, 3), _gates(m, f"hh{suffix}", state, 3)
    reset, keep = ops.sigmoid(new[0] + old[0]), ops.sigmoid(new[1] + old[1])
    return (1 - keep) * ops.tanh(new[2] + reset * old[2]) + keep * state


class GRUCell(Layer):
    """The gated recurrent unit of Cho et al. 2014. A call takes one step from x and the state."""

    channels: int
    bias: bool = True

    def parts(self) -> dict[str, object]:
        return _weights(self.channels, self.channels, 3, self.bias)

    def forward(self, m: Parts, x: Array, state: Array) -> Array:
        return _gru_step(m, "", x, state)


class Recurrent(Layer):
    """The layers of `torch.nn.LSTM` or `GRU`. A call takes one step of one, and returns its state.

    `stepped` takes a step of all of them, and `last_output` reads a whole sequence.
    """

    gates: ClassVar[int]

    in_channels: int
    channels: int
    bidirectional: bool = False
    num_layers: int = 1
    bias: bool = True
    dropout: float = 0.0
    proj_size: int = 0

    def __post_init__(self) -> None:
        check_count("num_layers", self.num_layers, 1)
        check_count("proj_size", self.proj_size)
        check_probability("dropout", self.dropout)
        if self.proj_size and self.proj_size >= self.channels:
            raise ValueError(f"proj_size is {self.proj_size}; expected less than {self.channels}")

    def out_width(self) -> int:
        """The width of a layer's outputs, with both directions joined."""
        return (self.proj_size or self.channels) * (1 + self.bidirectional)

    def parts(self) -> dict[str, object]:
        parts: dict[str, object] = {"random": Random()} if self.dropout else {}
        for layer in range(self.num_layers):
            sizes = self.out_width() if layer else self.in_channels, self.channels, self.gates
            for direction in ("", "_reverse")[: 1 + self.bidirectional]:
                parts |= _weights(*sizes, self.bias, f"_l{layer}{direction}", self.proj_size)
        return parts

    def step(self, m: Parts, suffix: str, x: Array, state: State) -> State:
        """The next state, from the weights whose names end in `suffix`."""
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def forward(
        self, m: Parts, x: Array, state: State, reverse: bool = False, layer: int = 0
    ) -> State:
        return self.step(m, f"_l{layer}{'_reverse' if reverse else ''}", x, state)


class LSTMCell(Recurrent):
    """Hochreiter and Schmidhuber 1997. A call takes one step, and returns (output, memory)."""

    gates = 4

    def step(self, m: Parts, suffix: str, x: Array, state: State) -> State:
        new, old = _gates(m, f"ih{suffix}", x, 4), _gates(m, f"hh{suffix}", state[0], 4)
        write, keep, value, show = [a + b for a, b in zip(new, old, strict=True)]
        memory = ops.sigmoid(keep) * state[1] + ops.sigmoid(write) * ops.tanh(value)
        out = ops.sigmoid(show) * ops.tanh(memory)
        return ops.linear(out, getattr(m, f"weight_hr{suffix}")) if self.proj_size else out, memory


class GRU(Recurrent):
    """Cho et al. 2014. A call takes one step, and returns (output,)."""

    gates = 3

    def step(self, m: Parts, suffix: str, x: Array, state: State) -> State:
        return (_gru_step(m, suffix, x, state[0]),)


def _dropped(cells: Part, x: Array) -> Array:
    """The input of a later layer, from the output of the one before."""
    rate = cast(float, cells.dropout)
    return ops.dropout(x, rate, cells.random) if cells.training and rate else x


def stepped(cells: Part, x: Array, states: Sequence[State]) -> list[State]:
    """The states of the layers of a live `Recurrent`, after it has read x."""
    step, found = cast(_Step, cells), []
    for layer, state in enumerate(states):
        found.append(step(_dropped(cells, x) if layer else x, state, False, layer))
        x = found[-1][0]
    return found


def last_output(cells: Part, xs: Sequence[Array], zeros: Array) -> Array:
    """The output of live `cells` at the last of `xs`, from the state `zeros` [rows, channels]."""
    spec: Recurrent = spec_of(cells)
    step, first = cast(_Step, cells), zeros[:, : spec.proj_size or spec.channels]

    def outputs(xs: Sequence[Array], reverse: bool, layer: int) -> list[Array]:
        states: list[State] = [(first, zeros)]
        for x in xs:
            states.append(step(x, states[-1], reverse, layer))
        return [state[0] for state in states[1:]]

    for layer in range(spec.num_layers):
        xs = [_dropped(cells, x) for x in xs] if layer else xs
        ahead = outputs(xs, False, layer)
        if spec.bidirectional:
            # Going back, the last layer's first step is the one that is wanted.
            back = outputs(xs[::-1] if layer < spec.num_layers - 1 else xs[-1:], True, layer)[::-1]
            pairs = zip(ahead[len(ahead) - len(back) :], back, strict=True)
            ahead = [ops.concat([a, b]) for a, b in pairs]
        xs = ahead
    return xs[-1] if xs else ops.concat([first] * (1 + spec.bidirectional))
