"""Lowers a primitive to a custom call, or to its portable form where no kernel can run."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

import jax
import jaxlib.version
import numpy as np
from jax.extend.mlir import ir
from jax.interpreters import mlir
from jax.interpreters.mlir import LoweringRuleContext as Context

from xgnn.core.namespace import Namespace
from xgnn.core.primitives import PRIMITIVES, Primitive
from xgnn.kernels import cuda, switches
from xgnn.xla_ffi import _handlers

Value: TypeAlias = "ir.Value[ir.Type]"

# Part of the key of JAX's caches, so that nothing is reused across `xgnn.portable()`.
portable_context = jax.make_user_context(False)
fusion_context = jax.make_user_context("")  # the same for `xgnn.fusion`


class Signature(NamedTuple):
    """What is static in a call: JAX primitives take only the operands that are present."""

    primitive: type[Primitive]
    present: tuple[bool, ...]
    settings: tuple[Hashable, ...]

    @staticmethod
    def split(call: Primitive) -> tuple["Signature", list[jax.Array]]:
        operands = call.operands()
        present = tuple(x is not None for x in operands)
        signature = Signature(type(call), present, tuple(call.settings().values()))
        return signature, [x for x in operands if x is not None]

    @property
    def names(self) -> list[str]:
        names = self.bare().names()
        return [name for name, there in zip(names, self.present, strict=True) if there]

    def bare(self) -> Primitive:
        """The call without its arrays."""
        return self.call([None] * len(self.present))

    def call(self, operands: Sequence[object]) -> Primitive:
        given = iter(operands)
        arrays = [next(given) if there else None for there in self.present]
        return self.primitive.assemble((*arrays, *self.settings))

    def __repr__(self) -> str:
        values = [name for name in self.names if not name.startswith("by_")]
        options = self.bare().settings().items()
        return f"({', '.join([*values, *(f'{name}={value}' for name, value in options)])})"


def target(name: str, platform: str) -> str:
    return f"xgnn_{name}_{platform}"


def targets() -> list[str]:
    """The names of xgnn's XLA custom calls.

    `jax.export` refuses a custom call that it does not know. To allow xgnn's, pass it
    `disabled_checks`, with a `jax.export.DisabledSafetyCheck.custom_call(name)` for each name.
    """
    return [target(p.name, platform) for p in PRIMITIVES for platform in ("cpu", "cuda")]


def register_targets() -> None:
    def release(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"\d+", version)[:3]]

    # A handler that is newer than its jaxlib stops the whole backend from starting.
    if release(jaxlib.version.__version__) < release(_handlers.jaxlib_version):
        raise ImportError(
            f"xgnn was built against jaxlib {_handlers.jaxlib_version} and cannot run in jaxlib "
            f"{jaxlib.version.__version__}. Upgrade jax and jaxlib, or install xgnn again."
        )
    for primitive in PRIMITIVES:
        jax.ffi.register_ffi_target(target(primitive.name, "cpu"), _handlers.cpu, platform="cpu")
        jax.ffi.register_ffi_target(target(primitive.name, "cuda"), _handlers.cuda, platform="CUDA")


def _custom_call(
    ctx: Context, operands: Sequence[Value], signature: Signature, platform: str
) -> Any:
    name = signature.primitive.name
    # jaxlib 0.11.2 crashes on an empty constant that a custom call in shard_map takes from outside.
    avals = cast(Sequence[jax.core.ShapedArray], ctx.avals_in)
    operands = [
        mlir.ir_constant(np.zeros(aval.shape, aval.dtype))
        if all(type(size) is int for size in aval.shape) and aval.size == 0
        else operand
        for aval, operand in zip(avals, operands, strict=True)
    ]
    # Only a variadic primitive has more operands than the mask has bits, and those are all there.
    present = sum(there << bit for bit, there in enumerate(signature.present[:63]))
    return jax.ffi.ffi_lowering(target(name, platform))(
        ctx,
        *operands,
        kernel=name,
        present=np.int64(present),
        options=np.array([*signature.bare().options(), 0], np.float64),  # never empty
    )


def local_gpus() -> list[int]:
    """The CUDA ordinals of this process: none when it lowers for another machine."""
    try:
        return [device.local_hardware_id for device in jax.local_devices(backend="cuda")]
    except RuntimeError:
        return []


def portable(xp: Namespace, ctx: Context, *operands: Value, signature: Signature) -> Any:
    def function(*arrays: jax.Array) -> Any:
        results = signature.call(arrays).portable(xp)
        return results if signature.primitive.returns_tuple() else [results]

    return mlir.lower_fun(function, multiple_results=True)(ctx, *operands)


def on_cpu(xp: Namespace, ctx: Context, *operands: Value, signature: Signature) -> Any:
    if switches.portable:
        return portable(xp, ctx, *operands, signature=signature)
    return _custom_call(ctx, operands, signature, "cpu")


def on_cuda(xp: Namespace, ctx: Context, *operands: Value, signature: Signature) -> Any:
    gpus = local_gpus() or ([] if cuda.build().runtime else [0])
    if switches.portable or not all(cuda.usable(gpu) for gpu in gpus):
        return portable(xp, ctx, *operands, signature=signature)
    # Scratch is one more result, so that XLA plans it and a command buffer can hold the call.
    size = signature.call(ctx.avals_in).scratch_bytes()
    avals = [*ctx.avals_out, jax.core.ShapedArray((size,), np.uint8)]
    return _custom_call(ctx.replace(avals_out=avals), operands, signature, "cuda")[:-1]
