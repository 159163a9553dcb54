"""The Host protocol for `flax.nnx`."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

import jax
import numpy as np
from flax import nnx

from xgnn.flax.converted import Constant, Converted, description_of, rebuilt
from xgnn.flax.edge_norms import masking
from xgnn.flax.modules import module
from xgnn.spec import Buffer, Layer, Parameter
from xgnn.spec.arrays import is_abstract, like
from xgnn.spec.hosts import Host, Note
from xgnn.spec.jax_host import in_jax, watching
from xgnn.spec.slots import Slots, joined


def _start_streams(model: nnx.Module) -> None:
    """Gives a seed to each random stream that `nnx.eval_shape` left without one."""
    for seed, (_, variable) in enumerate(nnx.iter_graph(model)):
        if isinstance(variable, nnx.RngState) and is_abstract(old := variable.get_value()):
            if isinstance(variable, nnx.RngKey):
                variable.set_value(jax.random.split(jax.random.key(seed), old.shape))
            else:
                variable.set_value(jax.numpy.zeros(old.shape, old.dtype))


class Nnx(Host[nnx.Module]):
    name = "flax"
    kinds: ClassVar = {"Embed": "Embedding"}
    spellings: ClassVar = {"eps": "epsilon", "stride": "strides", "dilation": "kernel_dilation"}
    momentum_is_decay = channels_last = True

    def build(self, spec: Layer, arrays: Mapping[str, Parameter | Buffer], rngs: Any) -> nnx.Module:
        return module(spec, rngs=nnx.Rngs(0) if rngs is None else rngs)

    def description(self, model: nnx.Module) -> dict[str, Any] | None:
        return description_of(model) if isinstance(model, Converted) else None

    def described(
        self, description: Mapping[str, Any], weights: Mapping[str, Any], rngs: Any
    ) -> nnx.Module:
        return rebuilt(description, weights, rngs)

    def slots(self, model: nnx.Module) -> Slots:
        saved = nnx.Not(nnx.Any(nnx.RngState, nnx.Intermediate, Constant))
        state = dict(nnx.to_flat_state(nnx.state(model, saved)))
        paths = {joined(*path): path for path in state}
        found = {name: state[path] for name, path in paths.items()}
        arrays = {n: x.get_value() if isinstance(x, nnx.Variable) else x for n, x in found.items()}

        def replace(weights: Mapping[str, np.ndarray]) -> nnx.Module:
            new = {path: like(arrays[n], weights[n]) for n, path in paths.items() if n in weights}
            nnx.update(model, nnx.from_flat_state(new))
            _start_streams(model)
            return model

        return Slots(arrays, replace, [n for n, x in found.items() if not isinstance(x, nnx.Param)])

    def modules(self, model: nnx.Module, inputs: Sequence[object] | None = None) -> dict[str, Any]:
        return {joined(*path): x for path, x in nnx.iter_graph(model) if isinstance(x, nnx.Module)}

    def aliases(self, model: nnx.Module) -> dict[str, str]:
        shared = nnx.find_duplicates(model)
        return {joined(*other): joined(*first) for first, *others in shared for other in others}

    def masking(self, modules: Sequence[nnx.Module]) -> AbstractContextManager[object]:
        return masking(modules)

    def frozen(self, model: nnx.Module) -> Any:
        model = nnx.clone(model)
        model.eval()
        return model

    def run(
        self, model: Any, args: Sequence[object], kwargs: Mapping[str, object], note: Note
    ) -> object:
        model = self.frozen(model)
        with watching(self.modules(model), note):
            return model(*in_jax(args), **in_jax(kwargs))


HOST = Nnx()
