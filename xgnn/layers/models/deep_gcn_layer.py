from typing import Any

from xgnn import ops
from xgnn.layers.dense import activated, activation, dropped
from xgnn.spec import Array, Layer, Part, Parts, Random, batch_for, called
from xgnn.spec.options import Act, Network, check_choice, check_probability, set_option


class DeepGCNLayer(Layer):
    r"""Wraps a convolution with a norm, an activation, dropout and a skip connection.

    Li et al. 2019, "DeepGCNs: Can GCNs Go as Deep as CNNs?"; Li et al. 2020, "DeeperGCN: All You
    Need to Train Deeper GCNs".

    With $f(x) = \operatorname{act}(\operatorname{norm}(x))$, `block` chooses one of these:

    - `"res+"`: $x + \operatorname{conv}(\operatorname{dropout}(f(x)))$
    - `"res"`: $\operatorname{dropout}(x + f(\operatorname{conv}(x)))$
    - `"dense"`: $\operatorname{dropout}([x, f(\operatorname{conv}(x))])$
    - `"plain"`: $\operatorname{dropout}(f(\operatorname{conv}(x)))$

    Call it like `conv`, with `x` of shape `[nodes, features]` first. The keywords `batch` and
    `batch_size` go to the norm too. It returns a row for each node.

    Args:
        conv: The convolution: a spec, a module of the host, a function, or None to leave it out.
        norm: The norm, given in the same ways as `conv`.
        act: The activation: a name such as `"relu"`, a function, a module or None.
        block: Which of the four formulas to use.
        dropout: The probability that training drops a feature.
        ckpt_grad: Whether the backward pass runs `conv` again, so that its intermediate values need
            not be stored.
    """

    takes_batch = True

    conv: Network | None = None
    norm: Network | None = None
    act: Act = None
    block: str = "res+"
    dropout: float = 0.0
    ckpt_grad: bool = False

    def __post_init__(self) -> None:
        set_option(self, "block", self.block.lower())
        check_choice("block", self.block, ("res+", "res", "dense", "plain"))
        check_probability("dropout", self.dropout)
        self.parts()

    def parts(self) -> dict[str, object]:
        return {
            "conv": self.conv,
            "norm": self.norm,
            "act": None if self.act is None else activation(self.act),
            "random": Random() if self.dropout else None,
        }

    def forward(self, m: Parts, *args: Any, **kwargs: Any) -> Array:
        if not args and "x" not in kwargs:
            raise TypeError("DeepGCNLayer takes x, and then the other arguments of its conv")
        x, *others = args or [kwargs.pop("x")]
        x = ops.dense_features(x) if ops.is_sparse(x) else x
        batch, batch_size = kwargs.get("batch"), kwargs.get("batch_size")
        batch = batch_for(others[0] if others else kwargs.get("edge_index"), batch)

        def run(conv: Part, h: Array) -> Array:
            out: Array = called(conv, h, *others, **kwargs)
            return out

        def convolved(h: Array) -> Array:
            if m.conv is None:
                return h
            return m.recomputed(run, m.conv, h) if self.ckpt_grad else run(m.conv, h)

        def normalised(h: Array) -> Array:
            if m.norm is not None:
                return activated(m.act, m.norm, False, h, batch, batch_size)
            return h if m.act is None else m.act(h)

        if self.block == "res+":
            return _skipped(x, convolved(dropped(m, normalised(x), self.dropout)))
        h = normalised(convolved(x))
        if self.block != "plain":
            h = _skipped(x, h) if self.block == "res" else ops.concat([x, h])
        return dropped(m, h, self.dropout)


def _skipped(x: Array, h: Array) -> Array:
    if ops.width(x) not in (1, ops.width(h)):
        raise ValueError(
            f"x has {ops.width(x)} features and conv gives {ops.width(h)}, so they cannot be "
            'added; keep the width, or use block="dense" or "plain"'
        )
    return x + h
