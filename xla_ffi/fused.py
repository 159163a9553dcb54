"""Derivatives of fused primitives in JAX.

JAX gets reverse mode by transposing a tangent. So the tangent of a fused call is a linear primitive
of its own: transposed, it is the fused gradient kernel, and under every other transform it is the
tangent of the composition.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import jax
from jax import Array
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from xgnn.core.namespace import Namespace
from xgnn.core.primitives import Primitive
from xgnn.xla_ffi.lowering import Signature

T = TypeVar("T")
Arrays: TypeAlias = Sequence[Array]


class Linearisation(NamedTuple):
    """The tangent primitive takes the call's operands, its outputs, and the named tangents."""

    xp: Namespace
    signature: Signature
    names: tuple[str, ...]

    def split(self, arrays: Sequence[T]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
        count, known = len(self.signature.names), len(arrays) - len(self.names)
        return arrays[:count], arrays[count:known], arrays[known:]

    def composition(self, operands: Arrays) -> tuple[Callable[..., Array], list[Array]]:
        """The first output as a function of the named fields, and their values."""
        call = self.signature.call(operands)

        def function(*values: Array) -> Any:
            results = call.but(**dict(zip(self.names, values, strict=True))).portable(self.xp)
            return results[0] if call.num_outputs > 1 else results

        return function, [getattr(call, name) for name in self.names]

    def __repr__(self) -> str:
        return f"{self.signature.primitive.name}{self.names}"


def _tangent(*arrays: Array, of: Linearisation) -> Any:
    operands, _, tangents = of.split(arrays)
    function, primals = of.composition(operands)
    return jax.jvp(function, primals, list(tangents))[1]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _gradients(of: Linearisation, operands: Arrays, outputs: Arrays, cotangent: Array) -> list[Any]:
    gradients = of.signature.call(operands).vjp(of.xp, outputs, cotangent, of.names)
    return [gradients[name] for name in of.names]


@_gradients.defjvp
def _gradients_jvp(
    of: Linearisation, primals: tuple[Arrays, Arrays, Array], tangents: tuple[Arrays, Arrays, Array]
) -> Any:
    def composed(operands: Arrays, _: Arrays, cotangent: Array) -> list[Array]:
        function, values = of.composition(operands)
        return list(jax.vjp(function, *values)[1](cotangent))

    return jax.jvp(composed, primals, tangents)


def _transpose(cotangent: Array | ad.Zero, *arrays: Any, of: Linearisation) -> list[Any]:
    if isinstance(cotangent, ad.Zero):
        return [None] * len(arrays)
    operands, outputs, tangents = of.split(arrays)
    gradients = zip(tangents, _gradients(of, operands, outputs, cotangent), strict=True)
    linear = [gradient if ad.is_undefined_primal(t) else None for t, gradient in gradients]
    return [None] * (len(operands) + len(outputs)) + linear


def _jvp(primals: Arrays, tangents: Sequence[Array | ad.Zero], of: Linearisation) -> Any:
    moving = [i for i, tangent in enumerate(tangents) if type(tangent) is not ad.Zero]

    def function(*values: Array) -> Any:
        changed = dict(zip(moving, values, strict=True))
        return _tangent(*[changed.get(i, x) for i, x in enumerate(primals)], of=of)

    return jax.jvp(function, [primals[i] for i in moving], [tangents[i] for i in moving])


def _batch(batch: object, arrays: Arrays, axes: Sequence[int | None], of: Linearisation) -> Any:
    if all(axis is None for axis in axes):
        return _tangent_p.bind(*arrays, of=of), None
    return jax.vmap(functools.partial(_tangent, of=of), tuple(axes))(*arrays), 0


_tangent_p = core.Primitive("xgnn_tangent")
_tangent_p.def_impl(_tangent)
_tangent_p.def_abstract_eval(lambda *avals, of: of.split(avals)[1][0])
ad.primitive_jvps[_tangent_p] = _jvp
ad.primitive_transposes[_tangent_p] = _transpose
batching.fancy_primitive_batchers[_tangent_p] = _batch
mlir.register_lowering(_tangent_p, mlir.lower_fun(_tangent, multiple_results=False))


def jvp(call: Primitive, xp: Namespace, outputs: Arrays, tangents: Mapping[str, Array]) -> Any:
    signature, operands = Signature.split(call)
    of = Linearisation(xp, signature, tuple(tangents))
    return _tangent_p.bind(*operands, *outputs, *tangents.values(), of=of)
