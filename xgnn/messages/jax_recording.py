"""Records a message under `jax.jit`, by following the primitives that it binds.

Each primitive also goes on to the trace around it, so every value is an ordinary tracer: a module may
keep it, and any function may take it. A reduction gives the fused result instead of its own, and
what nothing reads after that is dead code, which JAX removes.
"""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph
from xgnn.core.program import EDGE
from xgnn.messages import jax_programs
from xgnn.messages.jax_rules import CUSTOM_RULES, RULES, Rule
from xgnn.messages.recording import REPEATS, Fill, Recording, same
from xgnn.messages.report import Report
from xgnn.messages.rows import Rows, Unfusable
from xgnn.xla_ffi import tracing

T = TypeVar("T")


def is_compiled() -> bool:
    """Whether operations are being staged out, as under `jit`, and not run one by one."""
    return isinstance(jnp.negative(np.float32(0)), jax.core.Tracer)


class JaxRecording(Recording):
    def __init__(self, graph: Graph, fill: Fill | None) -> None:
        device = "cuda" if jax.default_backend() == "gpu" else "cpu"
        super().__init__(jax_programs.xp, graph, fill, Report(graph, device))
        self.parent = tracing.current_trace()
        # By the id of a value, which is kept so that no other takes that id.
        self._notes: dict[int, tuple[Any, Rows | float]] = {}
        self._reals: dict[int, Any] = {}

    run = staticmethod(jax_programs.run)

    def formula(self, x: object) -> Rows | None:
        rows = self._notes.get(id(x), (None, None))[1]
        return rows if isinstance(rows, Rows) else None

    def _operand(self, x: Any) -> Any:
        if id(x) in self._notes:
            return self._notes[id(x)][1]
        is_number = not isinstance(x, jax.Array) and np.ndim(x) == 0
        return float(x) if is_number and np.isrealobj(x) else x

    def _note(self, x: Any, rows: Rows) -> None:
        if rows.shape == x.shape[1:] and self.has_edge_rows(x.shape):
            self._notes[id(x)] = x, same(rows.like(rows.term, x.dtype.name))

    def _real(self, x: Any, reason: str) -> Any:
        """The value for an operation that no formula holds: from a sweep, where that repays."""
        if (rows := self.formula(x)) is None:
            return x
        if id(x) not in self._reals:
            self.report.stopped(reason)
            stored = self.stored(rows)
            self._reals[id(x)] = real = x if stored is None else stored
            self.keep(rows.term, self.held(real))
        return self._reals[id(x)]

    def _concerns_edges(self, args: Sequence[Any], outs: Sequence[Any]) -> bool:
        are_plain = all(tracing.is_plain(x) for x in (*args, *outs))
        return are_plain and all(self.has_edge_rows(x.shape) for x in outs)

    def _followed(
        self,
        name: str,
        rule: Rule | None,
        bind: Callable[[Sequence[Any]], Any],
        args: Sequence[Any],
        params: Mapping[str, Any],
    ) -> Any:
        """`bind(args)`, with the formula of its result noted; or `bind` of the real arrays."""
        operands = [self._operand(x) for x in args]
        if rule is not None:
            out = bind(args)
            outs = out if isinstance(out, list | tuple) else [out]
            if name == "convert_element_type" and isinstance(operands[0], float):
                return self._number(out, operands[0])
            with contextlib.suppress(Unfusable):
                if outs and self._concerns_edges(args, outs):
                    found = rule(self, outs[0], *operands, **params)
                    for x, rows in zip(
                        outs, found if type(found) is list else [found], strict=True
                    ):
                        self._note(x, rows)
                    return out
            if not any(isinstance(x, Rows) for x in operands):
                return out
        return bind([self._real(x, name) for x in args])

    def _number(self, out: Any, value: float) -> Any:
        if jnp.issubdtype(out.dtype, jnp.floating):
            self._notes[id(out)] = out, float(np.asarray(value).astype(out.dtype))
        return out

    def _own_primitive(
        self, bind: Callable[[Sequence[Any]], Any], args: Any, signature: Any
    ) -> Any:
        try:
            if not all(map(tracing.is_plain, args)):
                raise Unfusable
            found = self.primitive(signature.call(args), self.formula)
        except Unfusable:
            return bind([self._real(x, signature.primitive.name) for x in args])
        if not isinstance(found, Rows):
            return [found]
        self._note((out := bind(args))[0], found)
        return out

    def process(
        self, primitive: core.Primitive, args: Sequence[Any], params: dict[str, Any]
    ) -> Any:
        def bind(values: Sequence[Any]) -> Any:
            return primitive.bind(*values, **params)

        name = primitive.name
        if name.startswith("xgnn_") and "signature" in params:
            return self._own_primitive(bind, args, params["signature"])
        if (jaxpr := tracing.inlined(primitive, params)) is not None:
            shapes = [np.shape(x) for x in args]
            if any(map(self.has_edge_rows, shapes)) and not jaxpr.effects:
                with self._following():  # the functions of jax.numpy are jitted
                    return core.jaxpr_as_fun(jaxpr)(*args)
        return self._followed(name, RULES.get(name), bind, args, params)

    def process_call(
        self, name: str, is_jaxs: bool, bind: Callable[[Sequence[Any]], Any], args: Sequence[Any]
    ) -> Any:
        """A function with a derivative of its own, or any other that JAX passes on whole."""
        return self._followed(name, CUSTOM_RULES.get(name) if is_jaxs else None, bind, args, {})

    @contextlib.contextmanager
    def _following(self) -> Iterator[None]:
        with core.set_current_trace(tracing.Following(self.parent, self)):
            yield

    def padded(self, x: Array, fill: Fill, repeats: bool) -> Array:
        if not tracing.is_following(self):  # a trace has begun inside the message
            return fill(x)
        with core.set_current_trace(self.parent), contextlib.suppress(Unfusable):
            if tracing.is_plain(x) and jnp.issubdtype(x.dtype, jnp.floating):  # type: ignore[arg-type]
                rows = self.formula(x) or self.loaded(EDGE, x, x.shape[1:])
                self._note(out := fill(x), same(rows, REPEATS if repeats else None))
                return out
        return fill(x)

    def around(self, function: Callable[[], T]) -> T:
        with self._following():
            out = function()
        result: T = jax.tree.map(lambda x: self._real(x, "a value that the layer returns"), out)
        return result
