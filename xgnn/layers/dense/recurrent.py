"""The recurrent cells inside other layers, with the weights and the gate order of torch's."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias, cast

from xgnn import ops
from xgnn.layers.dense.dropout import dropped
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
    """The base of `LSTMCell` and `GRU`, which hold the weights of torch's `LSTM` and `GRU`.

    A call takes one step of one layer, and returns that layer's new state. `stepped` takes one step
    of all layers, and `last_output` reads a whole sequence.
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
    """The long short-term memory of Hochreiter and Schmidhuber 1997.

    A call takes one step, and returns the state `(output, memory)`.
    """

    gates = 4

    def step(self, m: Parts, suffix: str, x: Array, state: State) -> State:
        new, old = _gates(m, f"ih{suffix}", x, 4), _gates(m, f"hh{suffix}", state[0], 4)
        write, keep, value, show = [a + b for a, b in zip(new, old, strict=True)]
        memory = ops.sigmoid(keep) * state[1] + ops.sigmoid(write) * ops.tanh(value)
        out = ops.sigmoid(show) * ops.tanh(memory)
        return ops.linear(out, getattr(m, f"weight_hr{suffix}")) if self.proj_size else out, memory


class GRU(Recurrent):
    """Stacked layers of the gated recurrent unit of Cho et al. 2014.

    A call takes one step, and returns the state `(output,)`.
    """

    gates = 3

    def step(self, m: Parts, suffix: str, x: Array, state: State) -> State:
        return (_gru_step(m, suffix, x, state[0]),)


def _dropped(cells: Part, x: Array) -> Array:
    """The input of a later layer, from the output of the one before."""
    return dropped(cells, x, cast(float, cells.dropout))


def stepped(cells: Part, x: Array, states: Sequence[State]) -> list[State]:
    """Takes one step of every layer of a live `Recurrent` on `x`, and returns their new states."""
    step, found = cast(_Step, cells), []
    for layer, state in enumerate(states):
        found.append(step(_dropped(cells, x) if layer else x, state, False, layer))
        x = found[-1][0]
    return found


def all_outputs(
    cells: Part,
    xs: Sequence[Array],
    start: State,
    reverse: bool = False,
    layer: int = 0,
    are_real: Sequence[Array] | None = None,
) -> list[Array]:
    """The output of one layer of live `cells` at each of `xs`, which `reverse` reads from the end.

    `are_real` has a mask [rows, 1] for each step. A row keeps its state where its mask is false.
    """
    step, state, outputs = cast(_Step, cells), start, []
    for place in reversed(range(len(xs))) if reverse else range(len(xs)):
        new = step(xs[place], state, reverse, layer)
        if are_real is not None:
            new = tuple([ops.where(are_real[place], x, state[i]) for i, x in enumerate(new)])
        state = new
        outputs.append(state[0])
    return outputs[::-1] if reverse else outputs


def last_output(
    cells: Part, xs: Sequence[Array], zeros: Array, lengths: Array | None = None
) -> Array:
    """The output of live `cells` at the last of `xs`, from the state `zeros` [rows, channels].

    With `lengths` [rows], each row's sequence ends after that many steps. An empty one gives zeros.
    """
    spec: Recurrent = spec_of(cells)
    start = zeros[:, : spec.proj_size or spec.channels], zeros
    if not xs:
        return ops.concat([start[0]] * (1 + spec.bidirectional))
    are_real = None if lengths is None else [lengths[:, None] > n for n in range(len(xs))]
    last_layer = spec.num_layers - 1
    for layer in range(last_layer):
        directions = (False, True)[: 1 + spec.bidirectional]
        both = [all_outputs(cells, xs, start, back, layer, are_real) for back in directions]
        xs = [_dropped(cells, ops.concat([x[n] for x in both])) for n in range(len(xs))]
    ahead = all_outputs(cells, xs, start, False, last_layer, are_real)[-1]
    if not spec.bidirectional:
        return ahead
    # Reading backwards, the output at a row's last input is that of its first step.
    last = xs[-1] if are_real is None else xs[0]
    for x, is_real in zip(xs, are_real or [], strict=False):
        last = ops.where(is_real, x, last)
    return ops.concat([ahead, all_outputs(cells, [last], start, True, last_layer, are_real)[0]])
