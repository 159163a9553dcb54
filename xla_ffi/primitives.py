"""Registers each primitive with JAX, and binds it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend import core
from jax.interpreters import ad, batching, mlir
from numpy.typing import DTypeLike

from xgnn.core.graph import Graph, Grouping
from xgnn.core.namespace import Namespace
from xgnn.core.primitives import PRIMITIVES, Fused, Primitive
from xgnn.core.record import Data, trees
from xgnn.kernels import switches
from xgnn.xla_ffi import fused, lowering
from xgnn.xla_ffi.lowering import Signature
from xgnn.xla_ffi.narrowing import flatten_checked

_registered: dict[type[Primitive], core.Primitive] = {}


def _varying_axes(x: Array) -> frozenset[str]:
    aval = jax.typeof(x)
    return frozenset(aval.mat.varying if hasattr(aval, "mat") else aval.vma)


def vary_together(operands: Sequence[Array]) -> list[Array]:
    """Casts operands to vary over the same mesh axes.

    In `shard_map`, the cast's transpose sums the gradient of a replicated operand.
    """
    axes = [_varying_axes(x) for x in operands]
    union = frozenset().union(*axes)
    return [
        lax.pcast(x, tuple(sorted(union - own)), to="varying") if own != union else x
        for x, own in zip(operands, axes, strict=True)
    ]


def is_concrete(values: object) -> bool:
    return not any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(values))


def _check_indices(xp: Namespace, call: Primitive, operands: Sequence[Array]) -> None:
    """Raises at once for concrete indices. In a trace, the CPU kernels raise by themselves."""
    if is_concrete(operands):
        with jax.ensure_compile_time_eval():
            call.check_bounds(xp)
    elif switches.check_indices:
        for bounds in call.bounds(xp):
            named = functools.partial(type(bounds), bounds.name)
            jax.debug.callback(lambda *arrays, named=named: named(*arrays).check(), *bounds[1:])


def bind(xp: Namespace, call: Primitive) -> Any:
    signature, operands = Signature.split(call)
    checked = call.is_checked() and is_concrete(operands)
    if switches.check_indices or not call.takes_graph:
        call.outputs()  # refuses sizes past the limit
    if switches.check_indices:
        _check_indices(xp, call, operands)
    try:
        results = _registered[type(call)].bind(*vary_together(operands), signature=signature)
        # Constants of a trace give no verdict to read, and are checked while it is being made.
        suspect = checked and (not is_concrete(results) or call.found_bad(results))
    except (jax.errors.JaxRuntimeError, ValueError):  # a CPU kernel's, whose type XLA has lost
        if checked:
            _check_indices(xp, call, operands)
        raise
    if suspect:
        _check_indices(xp, call, operands)
    return tuple(results) if call.returns_tuple() else results[0]


def result_like(like: ShapedArray, shape: Sequence[int], dtype: object) -> ShapedArray:
    """The type of a result. `like` gives the mesh, and the axes that the operands vary over."""
    result: ShapedArray = like.update(
        shape=shape,
        dtype=np.dtype(cast(DTypeLike, dtype)),
        weak_type=False,
        sharding=like.sharding.update(spec=jax.P(*[None] * len(shape))),
    )
    return result


def _abstract_eval(*avals: ShapedArray, signature: Signature) -> list[ShapedArray]:
    signature.call(avals).check_graph()
    return [result_like(avals[0], *output) for output in signature.call(avals).outputs()]


@functools.partial(jax.jit, keep_unused=True)
def _last_in_line(*operands: Array) -> Array:
    """An array that is ready once the operands, and all earlier work on their device, are."""
    return jnp.zeros((), bool)


def _eager(primitive: core.Primitive) -> Callable[..., Any]:
    def apply(*operands: Array, signature: Signature) -> Any:
        return primitive.bind(*operands, signature=signature)

    apply.__name__ = primitive.name
    compiled = jax.jit(apply, static_argnames="signature")

    def impl(*operands: Array, signature: Signature) -> Any:
        with jax.disable_jit(False):  # or this would call itself
            if signature.primitive.may_run_long:
                # Only an idle device runs a CPU kernel on this thread, which Ctrl-C reaches.
                _last_in_line(*operands).block_until_ready()
            return compiled(*operands, signature=signature)

    return impl


def zero_tangent(x: Array) -> Any:
    return ad.Zero(jax.typeof(x).to_tangent_aval())


def _jvp(
    xp: Namespace, primals: Sequence[Array], given: Sequence[Array | ad.Zero], signature: Signature
) -> Any:
    call = signature.call(primals)
    if not call.differentiable:
        raise NotImplementedError(f"xgnn_{call.name} has no derivative")
    outputs = _registered[type(call)].bind(*primals, signature=signature)
    results = [zero_tangent(x) for x in outputs]
    tangents = {
        name: tangent
        for name, tangent in zip(signature.names, given, strict=True)
        if name in call.differentiable and not isinstance(tangent, ad.Zero)
    }
    if tangents and jnp.issubdtype(outputs[0].dtype, jnp.floating):
        rule = functools.partial(fused.jvp, call) if isinstance(call, Fused) else call.jvp
        results[0] = rule(xp, outputs, tangents)
    return outputs, results


def _transpose(
    xp: Namespace,
    cotangents: Sequence[Array | ad.Zero],
    *operands: Array | ad.UndefinedPrimal,
    signature: Signature,
) -> Any:
    wanted = [
        n for n, x in zip(signature.names, operands, strict=True) if ad.is_undefined_primal(x)
    ]
    if isinstance(cotangent := cotangents[0], ad.Zero):
        return [None] * len(operands)
    call = signature.call([None if ad.is_undefined_primal(x) else x for x in operands])
    if len(wanted) != 1 or wanted[0] not in call.differentiable:
        raise NotImplementedError(f"xgnn_{call.name} is not linear in {' and '.join(wanted)}")
    gradients = call.vjp(xp, (), cotangent, wanted)
    return [gradients.get(name) for name in signature.names]


def _batch_on_each_device(
    mesh_axes: str | tuple[str, ...],
    operands: Sequence[Array],
    axes: Sequence[int | None],
    member: Callable[..., Any],
) -> list[Array]:
    """For a batch that is sharded over explicit axes of a mesh: each device runs its members."""

    def members(*arrays: Array) -> Any:
        return jax.vmap(member, tuple(axes))(*vary_together(arrays))

    specs = tuple(jax.P() if axis is None else jax.P(*[None] * axis, mesh_axes) for axis in axes)
    meshes = [jax.typeof(x).sharding.mesh for x in operands]
    mesh = next(mesh for mesh in meshes if not mesh.empty)
    placed = [
        jax.sharding.reshard(x, jax.NamedSharding(mesh, spec))
        for x, spec in zip(operands, specs, strict=True)
    ]
    spread = jax.shard_map(
        members,
        mesh=mesh,
        in_specs=specs,
        out_specs=jax.P(mesh_axes),
        axis_names=set(mesh.explicit_axes),
    )
    return list(spread(*placed))


def batch_in_turn(
    batch: Any, operands: Sequence[Array], axes: Sequence[int | None], member: Callable[..., Any]
) -> list[Array]:
    """Runs one member of a batch after another, so that only one needs scratch memory at a time."""
    if batch.explicit_mesh_axis is not None:
        return _batch_on_each_device(batch.explicit_mesh_axis, operands, axes, member)

    def one(rows: list[Array | None]) -> Any:
        return member(*[x if row is None else row for x, row in zip(operands, rows, strict=True)])

    pairs = zip(operands, axes, strict=True)
    return list(lax.map(one, [None if i is None else jnp.moveaxis(x, i, 0) for x, i in pairs]))


def _batch(
    xp: Namespace,
    batch: Any,
    operands: Sequence[Array],
    axes: Sequence[int | None],
    signature: Signature,
) -> Any:
    primitive = _registered[signature.primitive]
    is_variadic = signature.primitive.is_variadic
    count = (
        len(signature.call(operands).outputs()) if is_variadic else signature.primitive.num_outputs
    )
    named = {n: axis for n, axis in zip(signature.names, axes, strict=True) if axis is not None}
    if not named:
        return primitive.bind(*operands, signature=signature), [None] * count
    is_sharded = batch.explicit_mesh_axis is not None
    if not is_sharded and (folded := signature.call(operands).batch(xp, named, batch.size)):
        return folded[0] if count > 1 else [folded[0]], [folded[1]] * count
    member = functools.partial(primitive.bind, signature=signature)
    return batch_in_turn(batch, operands, axes, member), [0] * count


def register(xp: Namespace) -> None:
    lowering.register_targets()
    for cls in PRIMITIVES:
        _registered[cls] = primitive = core.Primitive(f"xgnn_{cls.name}")
        primitive.multiple_results = True
        primitive.def_impl(_eager(primitive))
        primitive.def_abstract_eval(_abstract_eval)
        ad.primitive_jvps[primitive] = functools.partial(_jvp, xp)
        if cls.multilinear:
            ad.primitive_transposes[primitive] = functools.partial(_transpose, xp)
        batching.fancy_primitive_batchers[primitive] = functools.partial(_batch, xp)
        mlir.register_lowering(primitive, functools.partial(lowering.portable, xp))
        mlir.register_lowering(primitive, functools.partial(lowering.on_cpu, xp), platform="cpu")
        mlir.register_lowering(primitive, functools.partial(lowering.on_cuda, xp), platform="cuda")
    jax.tree_util.register_pytree_node(Data, flatten_checked, trees.unflatten_for_jax)
    for container in (Graph, Grouping):
        name = f"xgnn.{container.__name__}"
        jax.export.register_namedtuple_serialization(container, serialized_name=name)
