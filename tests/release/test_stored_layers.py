"""Every layer, as release 0.1.0 pickled or saved it, gives the outputs that it gave then."""

import jax
import numpy as np
import pytest
from flax import nnx
from release.archive import FILES, assert_gives, members, needs_jax, stored

import xgnn
from xgnn import checkpoint, layers

# JAX compiles for a second for each layer. These have every kind of part between them; the others
# are traced, and their weights run in torch.
COMPILED = ("EveryPart", "GATv2Conv", "GCN", "Sequential")


def having(file):
    return pytest.mark.parametrize("case", members("layers", file))


def check(model, case):
    inputs, outputs = stored(f"layers/{case}/call.pkl")
    assert_gives(model(**inputs), outputs)


def weights(case):
    return stored(f"layers/{case}/torch.pkl").state_dict()


def test_every_layer_of_the_release_is_stored():
    released = {name.partition(":")[2] for name in stored("names.pkl") if "xgnn.torch:" in name}
    specs = {name for name in released if isinstance(getattr(layers, name, None), type)}
    for file in ("torch.pkl", "flax.pkl", "linen-options.pkl"):
        assert specs - {case.split("-")[0] for case in members("layers", file)} == {"GraphsTuple"}


@having("torch.pkl")
def test_in_torch(case, tmp_path):
    model = stored(f"layers/{case}/torch.pkl")
    check(model, case)
    model.train()(**stored(f"layers/{case}/call.pkl")[0])

    (path := tmp_path / "model").write_bytes(FILES[f"layers/{case}/model.safetensors"])
    check(checkpoint.load(xgnn.torch.module(stored(f"layers/{case}/spec.pkl")), path).eval(), case)
    if type(model).__name__ not in ("EveryPart", "Relative"):  # those are a user's
        check(checkpoint.rebuild(path, "torch").eval(), case)


@having("torch-unresolved.pkl")
def test_unresolved_widths_in_torch(case):
    model = stored(f"layers/{case}/torch-unresolved.pkl")
    model(**stored(f"layers/{case}/call.pkl")[0])
    model.load_state_dict(weights(case))
    check(model.eval(), case)


@needs_jax
def test_unresolved_widths_in_nnx():
    cases = members("layers", "flax-unresolved.pkl")
    models = {case: stored(f"layers/{case}/flax-unresolved.pkl") for case in cases}
    for model in models.values():
        with pytest.raises(ValueError, match="has not run yet"):
            jax.tree.map(np.asarray, nnx.state(model, nnx.Param))
    case, model = cases[0], models[cases[0]]
    model(**stored(f"layers/{case}/call.pkl")[0])
    checkpoint.transfer(weights(case), model).eval()
    check(model, case)


@needs_jax
@having("flax.pkl")
def test_in_jax(case):
    inputs, outputs = stored(f"layers/{case}/call.pkl")
    model, linen = stored(f"layers/{case}/flax.pkl"), stored(f"layers/{case}/linen.pkl")
    check(checkpoint.transfer(model, xgnn.torch.module(model.spec)).eval(), case)
    check(checkpoint.transfer(weights(case), xgnn.torch.module(linen.spec)).eval(), case)
    if (name := f"layers/{case}/linen-options.pkl") in FILES:
        check(checkpoint.transfer(weights(case), xgnn.torch.module(stored(name).spec)).eval(), case)
    model.train()
    traced = nnx.eval_shape(lambda model: model(**inputs), model)
    assert len(jax.tree.leaves(traced)) == len(outputs)


@needs_jax
@pytest.mark.parametrize("name", COMPILED)
def test_compiled_in_jax(name):
    case = [case for case in members("layers", "flax.pkl") if case.startswith(f"{name}-")][-1]
    inputs, outputs = stored(f"layers/{case}/call.pkl")
    model, linen = stored(f"layers/{case}/flax.pkl"), stored(f"layers/{case}/linen.pkl")
    shapes = jax.eval_shape(lambda: linen.init(jax.random.key(0), **inputs))
    variables = checkpoint.transfer(
        model, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
    )
    for result in jax.jit(lambda: (model(**inputs), linen.apply(variables, **inputs)))():
        assert_gives(result, outputs)
