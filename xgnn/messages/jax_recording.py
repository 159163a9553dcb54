"""Records a message under `jax.jit`, by following the primitives that it binds.

Each primitive also goes on to the trace around it, so every value is an ordinary tracer: a module
may keep it, and any function may take it. A reduction gives the fused result instead of its own,
and what nothing reads after that is dead code, which JAX removes.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from xgnn.core.arrays import Array
from xgnn.core.graph import Graph, graph_of
from xgnn.core.namespace import FLOATS
from xgnn.core.program import EDGE, SOURCE, TARGET
from xgnn.messages import jax_programs
from xgnn.messages.jax_axes import Along, row_shape
from xgnn.messages.jax_rules import CUSTOM_RULES, RULES, Rule
from xgnn.messages.recording import REPEATS, ZEROED, Fill, Recording, same
from xgnn.messages.report import Report
from xgnn.messages.rows import Rows, Unfusable
from xgnn.xla_ffi import tracing
from xgnn.xla_ffi.primitives import vary_together
from xgnn.xla_ffi.tracing import Bind

T = TypeVar("T")


def is_compiled() -> bool:
    """Whether operations are being staged out, as under `jit`, and not run one by one."""
    return isinstance(jnp.negative(np.float32(0)), jax.core.Tracer)


def _rounded(value: Any, dtype: Any) -> float:
    with np.errstate(over="ignore"):
        return float(np.asarray(value).astype(dtype))


class JaxRecording(Recording):
    def __init__(self, graph: Graph, fill: Fill | None, fills_result: bool) -> None:
        device = "cuda" if jax.default_backend() == "gpu" else "cpu"
        super().__init__(jax_programs.xp, graph, fill, Report(graph, device))
        self.parent, self._fills_result = tracing.current_trace(), fills_result
        # By the id of a value, which is kept so that no other takes that id.
        self._notes: dict[int, tuple[Any, Along | float]] = {}
        self._reals: dict[int, Any] = {}
        self._uncast: dict[int, tuple[Any, Any]] = {}  # each index before `shard_map` let it vary

    run = staticmethod(jax_programs.run)

    def formula(self, x: object) -> Rows | None:
        """The formula of an array that has its edges on the first axis, or None."""
        found = self._notes.get(id(x), (None, None))[1]
        return found.rows if isinstance(found, Along) and found.axis == 0 else None

    def _operand(self, x: Any) -> Any:
        if id(x) in self._notes:
            return self._notes[id(x)][1]
        is_number = not isinstance(x, jax.Array) and np.ndim(x) == 0 and tracing.is_plain(x)
        return _rounded(x, jax.typeof(x).dtype) if is_number else x

    def _note(self, x: Any, found: Along) -> None:
        rows, axis = found
        if rows.shape != row_shape(x.shape, axis) or not self.has_edge_rows(x.shape[axis:]):
            raise Unfusable
        self._notes[id(x)] = x, Along(same(rows.like(rows.term, x.dtype.name), x.dtype.name), axis)

    def _note_number(self, x: Any, value: Any) -> None:
        if isinstance(value, float) and jnp.issubdtype(x.dtype, jnp.floating):
            self._notes[id(x)] = x, _rounded(value, x.dtype)

    def _real(self, x: Any, reason: str) -> Any:
        """The real array, for an operation that cannot be fused. A sweep computes it if faster."""
        if id(x) not in self._notes or not isinstance(found := self._operand(x), Along):
            return x
        if id(x) not in self._reals:
            rows, axis = found
            ops = {term.op for term in self._upstream(rows.term)}
            if rows.dtype != "bool" or ops & {SOURCE, TARGET}:  # or it is only a mask
                self.report.stopped(reason)
            stored: Any = self.stored(rows)
            if stored is None:
                self._reals[id(x)], stored = x, jnp.moveaxis(x, axis, 0)
            else:
                self._reals[id(x)] = vary_together([jnp.moveaxis(stored, 0, axis), x])[0]
            self.keep(rows.term, self.held(stored))
        return self._reals[id(x)]

    def _has_edges(self, x: Any) -> bool:
        return tracing.is_plain(x) and self.graph.num_edges in np.shape(x)

    def _is_about_edges(self, args: Sequence[Any], results: Sequence[Any]) -> bool:
        """Whether to follow a jitted function.

        One of random keys is left whole, since its mask is smaller than the floats behind it.
        """
        makes_rows = any(self.graph.num_edges in getattr(x, "shape", ()) for x in results)
        return any(map(self._has_edges, args)) or (makes_rows and all(map(tracing.is_plain, args)))

    def _followed(
        self, name: str, rule: Rule | None, bind: Bind, args: Any, params: Mapping[str, Any]
    ) -> Any:
        """`bind(args)`, with the formula of its result noted; or `bind` of the real arrays."""
        if rule is not None:
            out, operands = bind(args), [self._operand(x) for x in args]
            outs = out if isinstance(out, list | tuple) else [out]
            if name in ("convert_element_type", "pvary"):
                self._note_number(outs[0], operands[0])
            if name == "pvary":
                self._uncast[id(outs[0])] = outs[0], args[0]
            with contextlib.suppress(Unfusable):
                if outs and all(map(self._has_edges, outs)) and all(map(tracing.is_plain, args)):
                    is_several = name in ("split", "unstack")
                    found = rule(self, outs if is_several else outs[0], *operands, **params)
                    formulas = [found] if isinstance(found, Along) else found
                    for x, own in zip(outs, formulas, strict=True):
                        self._note(x, own)
                    return out
            if not any(isinstance(x, Along) for x in operands):
                return out
        return bind([self._real(x, name) for x in args])

    def is_own(self, graph: Graph) -> bool:
        given = [self._uncast.get(id(x), (x, x))[1] for x in sum(graph, ())]
        return super().is_own(graph_of(given))

    def _own_primitive(self, bind: Bind, args: Any, signature: Any) -> Any:
        try:
            if not all(map(tracing.is_plain, args)):
                raise Unfusable
            found: Any = self.primitive(signature.call(args), self.formula)
        except Unfusable:
            return bind([self._real(x, signature.primitive.name) for x in args])
        if not isinstance(found, Rows):
            return vary_together([found, args[0]])[:1]
        self._note((out := bind(args))[0], Along(found, 0))
        return out

    def process(self, primitive: core.Primitive, args: Any, params: dict[str, Any]) -> Any:
        def bind(values: Sequence[Any]) -> Any:
            return primitive.bind(*values, **params)

        name, jaxpr = primitive.name, tracing.inlined(primitive, params)
        if name.startswith("xgnn_") and "signature" in params:
            return self._own_primitive(bind, args, params["signature"])
        if jaxpr is not None and self._is_about_edges(args, jaxpr.out_avals):
            with tracing.following(self.parent, self):  # the functions of jax.numpy are jitted
                return core.jaxpr_as_fun(jaxpr)(*args)
        return self._followed(name, RULES.get(name), bind, args, params)

    def process_call(self, name: str, is_jaxs: bool, bind: Bind, args: Any) -> Any:
        """Follows a function that JAX passes on whole, such as one with a derivative of its own."""
        return self._followed(name, CUSTOM_RULES.get(name) if is_jaxs else None, bind, args, {})

    def process_constant(self, value: Any, staged: Any) -> None:
        self._note_number(staged, self._operand(value))

    def padded(self, x: Array, fill: Fill, repeats: bool) -> Array:
        if not tracing.is_following(self):  # a trace has begun inside the message
            return fill(x)
        with tracing.set_current_trace(self.parent), contextlib.suppress(Unfusable):
            if tracing.is_plain(x) and self.xp.dtype_name(x) in FLOATS:
                rows = self.formula(x) or self.loaded(EDGE, x, x.shape[1:])
                self._note(out := fill(x), Along(same(rows, REPEATS if repeats else ZEROED), 0))
                return out
        return fill(x)

    def _returned(self, x: Any) -> Any:
        """Makes the returned values real. In any other container they stay unfused, and right."""
        if type(x) in (tuple, list):
            return type(x)(map(self._returned, x))
        if type(x) is dict:
            return {name: self._returned(member) for name, member in x.items()}
        return self._real(x, "a value that the layer returns")

    def around(self, function: Callable[[], T]) -> T:
        with tracing.following(self.parent, self):
            out = function()
        self.fill = self.fill if self._fills_result else None
        result: T = self._returned(out)
        return result
