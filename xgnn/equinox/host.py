"""The Host protocol for Equinox, whose model is a module, or the pair (module, state)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, TypeAlias

import equinox as eqx
import jax
import numpy as np

from xgnn.equinox import layouts
from xgnn.equinox.calls import Call
from xgnn.equinox.edge_norms import masking
from xgnn.equinox.modules import SpecModule, module, resolved, stand_in
from xgnn.equinox.trees import Tree, changed, each, first_state
from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.arrays import is_waiting, like
from xgnn.spec.hosts import Host, Note
from xgnn.spec.jax_host import in_jax, watching
from xgnn.spec.slots import Slots, joined

Model: TypeAlias = eqx.Module | tuple[eqx.Module, eqx.nn.State]


def _name(path: tuple[object, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _copied(tree: Tree) -> Tree:
    """A new tree of the same leaves.

    Equinox spends a state when it is updated, so an update of the copy leaves the caller's state
    usable.
    """
    copied: Tree = jax.tree.map(lambda leaf: leaf, tree)
    return copied


def _state_of(model: Model) -> eqx.nn.State:
    state = model[1] if isinstance(model, tuple) else first_state(model)
    if state is None:
        raise TypeError("the model has a state, which is kept apart; pass the pair (model, state)")
    return _copied(state)


def _module_of(model: Model) -> eqx.Module:
    return model[0] if isinstance(model, tuple) else model


def _below(module: eqx.Module, path: str) -> Iterator[tuple[str, eqx.Module]]:
    yield path, module
    inner = jax.tree.leaves_with_path(
        module, lambda x: x is not module and isinstance(x, eqx.Module)
    )
    for keys, x in inner:
        if isinstance(x, eqx.Module) and not layouts.is_buffer(x):
            yield from _below(x, joined(path, _name(keys)))


def _slots(tree: object, *, with_buffers: bool) -> Slots:
    view = layouts.View(tree, with_buffers=with_buffers)
    leaves, structure = jax.tree.flatten_with_path(view.shown)
    named = [(_name(path), leaf) for path, leaf in leaves]
    arrays = {name: x for name, x in named if layouts.is_array(x) or is_waiting(x)}

    def replace(weights: Mapping[str, np.ndarray]) -> object:
        new = (like(x, weights[n]) if n in arrays and n in weights else x for n, x in named)
        return view.taken(jax.tree.unflatten(structure, new))

    return Slots(arrays, replace, None)


def _of_all_rows(note: Note) -> Note:
    """Makes `note` get all rows from a layer under `jax.vmap`, through a batching rule."""

    def noted(path: str, out: object) -> None:
        @jax.custom_batching.custom_vmap
        def passed(arrays: list[jax.Array]) -> list[jax.Array]:
            return arrays

        @passed.def_vmap
        def _(
            size: int, batched: list[list[bool]], arrays: list[jax.Array]
        ) -> tuple[object, object]:
            noted(path, arrays)
            return arrays, batched[0]

        leaves = jax.tree.leaves(out, lambda x: isinstance(x, eqx.nn.State))
        traced = [x for x in leaves if isinstance(x, jax.core.Tracer)]
        passed(traced) if traced else note(path, out)

    return noted


class Equinox(Host[Model]):
    name = "equinox"
    # torch's ConvTranspose has the same names, in another layout.
    kinds: ClassVar = {"ConvTranspose": "other.ConvTranspose"}
    spellings: ClassVar = {"num_groups": "groups"}
    momentum_is_decay = True

    def accepts(self, model: object) -> bool:
        return not isinstance(model, tuple) or [type(x) for x in model[1:]] == [eqx.nn.State]

    def build(self, spec: Layer, arrays: Mapping[str, Parameter | Buffer], rngs: object) -> Model:
        return module(spec, key=jax.random.key(0))

    def slots(self, model: Model) -> Slots:
        tree, index = _module_of(model), eqx.nn.StateIndex
        if isinstance(model, tuple):
            tree = each(index, lambda x: changed(x, init=model[1].get(x)), tree)
        else:
            eqx.filter_eval_shape(_state_of, model)  # it must hold its state
        whole, trained = _slots(tree, with_buffers=True), _slots(tree, with_buffers=False).arrays

        def replace(weights: Mapping[str, np.ndarray]) -> Model:
            new: eqx.Module = whole.replace(weights)
            if not isinstance(model, tuple):
                return new
            return eqx.nn.delete_init_state(new), _state_of(model).update(eqx.nn.State(new))

        def is_trained(name: str, x: Any) -> bool:
            return name in trained and (is_waiting(x) or jax.numpy.issubdtype(x.dtype, np.inexact))

        buffers = [name for name, x in whole.arrays.items() if not is_trained(name, x)]
        return Slots(whole.arrays, replace, buffers)

    def moments(self, tree: Model) -> Slots:
        return _slots(tree, with_buffers=False)

    def modules(self, model: Model, inputs: Sequence[object] | None = None) -> dict[str, Any]:
        return dict(_below(_module_of(model), ""))

    def aliases(self, model: Model) -> dict[str, str]:
        return {
            joined(path, *alias): joined(path, *first)
            for path, layer in self.modules(model).items()
            for alias, first in (layer._ties if isinstance(layer, SpecModule) else ())
        }

    def with_widths(self, model: Model, widths: Mapping[str, int]) -> Model:
        modules = self.modules(model)
        found = {stand_in(modules[path]): width for path, width in widths.items()}
        return resolved(model, found, lambda: jax.random.key(0))

    def masking(self, modules: Sequence[Model]) -> AbstractContextManager[object]:
        return masking(modules)

    def frozen(self, model: Model) -> Any:
        return eqx.nn.inference_mode(model)

    def run(
        self, model: Model, args: Sequence[object], kwargs: Mapping[str, object], note: Note
    ) -> object:
        tree = _copied(eqx.nn.inference_mode(_module_of(model)))
        # Equinox's wrappers of functions are modules too, but no layers.
        modules = self.modules(tree).items()
        layers = {p: x for p, x in modules if not type(x).__module__.startswith("equinox._")}
        with watching(layers, _of_all_rows(note)):
            call = Call(jax.random.key(0), _state_of(model), None)
            return call.run(tree, in_jax(args), in_jax(kwargs))


HOST = Equinox()
