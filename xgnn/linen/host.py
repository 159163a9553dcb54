"""The Host protocol for `flax.linen`, whose model is a module that is bound to its variables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import jax
from flax import linen, traverse_util
from flax.linen.module import Args, Interceptor, InterceptorContext, Kwargs

from xgnn.linen.edge_norms import masking
from xgnn.linen.modules import module
from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.hosts import Host, Note
from xgnn.spec.jax_host import filled, in_jax, observer, setting
from xgnn.spec.modules import is_generated, parts_in, spec_of
from xgnn.spec.slots import COLLECTIONS, Slots, dict_slots, joined


def _below(part: object, path: str) -> Iterator[tuple[str, object]]:
    """Yields a Linen module with its path; or a spec, and then each layer inside the spec."""
    if not (isinstance(part, Layer) or is_generated(part)):
        yield path, part
        return
    yield path, spec_of(part)
    for name, inner in parts_in(spec_of(part), path):
        if isinstance(inner, Layer | linen.Module):
            yield from _below(inner, name)


def _after_each_method(told: Callable[[InterceptorContext, object], None]) -> Interceptor:
    def intercept(
        method: Callable[..., object], args: Args, kwargs: Kwargs, context: InterceptorContext
    ) -> object:
        told(context, out := method(*args, **kwargs))
        return out

    return intercept


class Linen(Host[linen.Module]):
    name = "linen"
    kinds: ClassVar = {"Dense": "Linear", "Embed": "Embedding"}
    spellings: ClassVar = {"eps": "epsilon", "stride": "strides", "dilation": "kernel_dilation"}
    momentum_is_decay = channels_last = True

    def accepts(self, model: object) -> bool:
        return isinstance(model, linen.Module) and model.scope is not None

    def copy_of(self, module: linen.Module) -> linen.Module:
        return module  # it holds no weights

    def build(
        self, spec: Layer, arrays: Mapping[str, Parameter | Buffer], rngs: object
    ) -> linen.Module:
        variables = {
            (COLLECTIONS[isinstance(part, Buffer)], *name.split(".")): (
                filled(part) if isinstance(part, Buffer) else jax.numpy.zeros(part.shape, float)
            )
            for name, part in arrays.items()
        }
        return module(spec).bind(traverse_util.unflatten_dict(variables))

    def slots(self, model: linen.Module) -> Slots:
        unbound, variables = model.unbind()
        slots = dict_slots(variables)
        return slots._replace(replace=lambda weights: unbound.bind(slots.replace(weights)))

    def modules(
        self, model: linen.Module, inputs: Sequence[object] | None = None
    ) -> dict[str, Any]:
        """Linen's own modules make their layers as they run, so this runs the model on shapes."""
        found = dict(_below(model, ""))

        def note(context: InterceptorContext, out: object) -> None:
            if (layer := context.module).scope is not None:
                found.update(_below(spec_of(layer) or layer, joined(*layer.path)))

        if inputs is not None:
            (unbound, variables), given = model.unbind(), in_jax(tuple(inputs))
            keys = {"dropout": jax.random.key(0)}
            with linen.intercept_methods(_after_each_method(note)):
                jax.eval_shape(
                    lambda v: unbound.apply(v, *given, rngs=keys, mutable=True), variables
                )
        return found

    def masking(self, modules: Sequence[linen.Module]) -> AbstractContextManager[object]:
        return masking()

    def frozen(self, model: linen.Module) -> Any:
        if model.scope is None:
            raise ValueError("a Linen module has no weights; pass module.bind(variables)")
        unbound, variables = model.unbind()
        return unbound.bind(variables)

    def run(
        self, model: linen.Module, args: Sequence[object], kwargs: Mapping[str, Any], note: Note
    ) -> object:
        def native(context: InterceptorContext, out: object) -> None:
            if context.method_name == "__call__" and not is_generated(context.module):
                note(joined(*context.module.path), out)

        unbound, variables = model.unbind()
        generated = setting(observer, lambda path, out: note(joined(*path), out))
        with linen.intercept_methods(_after_each_method(native)), generated:
            return unbound.apply(variables, *in_jax(args), **in_jax(kwargs))


HOST = Linen()
