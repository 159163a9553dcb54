"""Which rule an optax optimizer follows: "adam", "sgd", or the name of another.

Adamax, RAdam, NAdam, Yogi and LAMB all keep a `ScaleByAdamState`, and LARS keeps SGD's
`TraceState`. What tells them apart is the steps that their transformations are made of.
"""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Iterator, Mapping
from types import FunctionType
from typing import Any

import numpy as np

from xgnn.checkpoint.contents import STATE_ALONE, Moments

Chain = tuple[str, ...]

CENTRED_RMSPROP = "stddev"  # after `scale_by_stddev`
_SCALED_TRACE = "momentum after the learning rate"
_OWN = "a rule of your own"
_IF_UNSEEN = (
    ", as far as its state alone shows. If it is another, pass the pair (transformation, state)"
)
_RULES: dict[Chain, str] = {(): "sgd", ("trace",): "sgd", ("adam", "trust_ratio"): "lamb"}
# The steps that apply a learning rate, and those that leave the rule what it is.
_SCALES = {"scale", "schedule"}
_NEUTRAL = {
    *("chain", "named_chain", "masked", "partition", "with_extra_args_support", "flatten"),
    *("identity", "set_to_zero", "stateless", "stateless_with_tree_map"),
    *("clip", "clip_by_block_rms", "clip_by_global_norm", "adaptive_grad_clip"),
    *("add_decayed_weights", "centralize", "keep_params_nonnegative"),
}


def _closure(function: FunctionType) -> dict[str, Any]:
    variables = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it was never assigned
            variables[name] = cell.cell_contents
    return variables


def _chains(value: object, injected: Mapping[str, object], outer: frozenset[int]) -> set[Chain]:
    """The steps that an update goes through, by the names of optax's functions that made them.

    A transformation is a closure over the ones that it wraps. A sequence of them runs in order,
    and a dict of them is a partition, in which each has weights of its own. `injected` has the
    settings that `inject_hyperparams` keeps in the state.
    """
    if id(value) in outer:
        return {()}
    inner = functools.partial(_chains, injected=injected, outer=outer | {id(value)})
    if isinstance(value, Mapping):
        return {chain for member in value.values() for chain in inner(member)} or {()}
    if hasattr(value, "init") and hasattr(value, "update"):
        return inner(value.update)
    if isinstance(value, list | tuple):
        return {sum(parts, ()) for parts in itertools.product(*map(inner, value))}
    if isinstance(value, functools.partial):
        return inner([value.func, *value.args, *value.keywords.values()])
    function = inspect.unwrap(value) if callable(value) else None
    if not inspect.isfunction(function):
        return {()}
    variables, maker = _closure(function), function.__qualname__.partition(".")[0]
    if not function.__module__.startswith("optax") or "update" not in function.__name__:
        return inner(list(variables.values()))
    if maker == "inject_hyperparams":  # it makes its transformation afresh in each step
        factory, settings = variables["inner_factory"], {**injected, **variables["other_hps"]}
        names = inspect.signature(factory).parameters.keys() & settings.keys()
        return inner(factory(**{name: settings[name] for name in names}))
    step = maker.removeprefix("scale_by_")
    if step.endswith("adam") and variables.get("nesterov"):
        step = f"n{step}"
    own = () if step in _NEUTRAL else (step,)
    return {own + chain for chain in inner(list(variables.values()))}


def _name(chain: Chain) -> str:
    # A step that comes twice serves other weights, under a mask.
    steps = tuple(dict.fromkeys(step for step in chain if step not in _SCALES))
    if steps == ("trace",) and chain[0] in _SCALES and chain[-1] == "trace":
        return _SCALED_TRACE
    return _RULES.get(steps) or "+".join(steps)


def of_transformation(
    transformation: object, injected: Mapping[str, object], keeps_moments: bool
) -> str:
    chains = _chains(transformation, injected, frozenset())
    names = sorted({_name(chain) for chain in chains if set(chain) - _SCALES})
    return " and ".join(names) or (_OWN if keeps_moments else "sgd")


def _holders(state: object, is_last: bool = False) -> Iterator[tuple[Any, bool]]:
    """Each inner state that keeps moments, and whether it is the last of a chain."""
    if {"mu", "trace"} & set(getattr(state, "_fields", ())):
        yield state, is_last
    elif isinstance(state, Mapping | tuple):
        members = list(state.values() if isinstance(state, Mapping) else state)
        for place, member in enumerate(members, 1):
            yield from _holders(member, type(state) is tuple and 1 < place == len(members))


def of_state(state: object) -> str | None:
    """The rule, if the state alone shows that it is neither Adam nor SGD."""
    for holder, is_last in _holders(state):
        name = type(holder).__name__.removeprefix("ScaleBy").removesuffix("State").lower()
        if name == "trace" and is_last:
            return _SCALED_TRACE
        if name not in ("adam", "trace"):
            return CENTRED_RMSPROP if name.startswith("rstddev") else name
    return None


def _could_be_adamaxs(moments: Moments) -> bool:
    """Adamax keeps the largest recent |gradient|, which is positive and bounds the mean."""
    means, bounds = moments.slots.get("exp_avg", {}), moments.slots.get("exp_avg_sq", {})
    return means.keys() == bounds.keys() and all(
        ((bounds[name] > 0) & (abs(mean) <= 2 * bounds[name])).all() for name, mean in means.items()
    )


def _looks_like_adamaxs(moments: Moments) -> bool:
    """Whether the moments are more likely Adamax's than Adam's.

    If every gradient is large, Adam's moments pass `_could_be_adamaxs` too. But across the weights,
    Adam's mean grows with the root of the second moment, and Adamax's with the second moment
    itself.
    """
    if not moments.slots or not _could_be_adamaxs(moments):
        return False
    mean, second = (
        np.concatenate([abs(x.flat[:1000]) for _, x in sorted(moments.slots[slot].items())])
        for slot in ("exp_avg", "exp_avg_sq")
    )
    if not mean.any():
        return True
    mean, second = (np.log(x[mean > 0].astype(float)) for x in (mean, second))
    return bool((mean - second / 2).var() >= 0.8 * (mean - second).var())


def mismatch(stored: Moments, rule: str | None, slots: set[str]) -> str | None:
    """Why an optimizer with this rule and these slots cannot take the state; or None if it can.

    If one side does not record its rule, only the slots and their values can be compared.
    """
    fields = "adam" if "exp_avg" in slots else "sgd"
    is_other = stored.kind != ((stored.shows_its_rule and rule) or fields)
    if is_other or (stored.slots and stored.slots.keys() != slots):
        return (
            f"has the state of {stored.kind}, with {sorted(stored.slots)}; but the optimizer is "
            f"{rule or fields}, with {sorted(slots)}{'' if rule else _IF_UNSEEN}"
        )
    if stored.shows_its_rule or not rule or fields != "adam":
        return None
    if stored.algorithm == STATE_ALONE:
        return (
            "has an optax state without its transformation, so it may be Adam's, Adamax's, RAdam's "
            f"or another's; but the optimizer is {rule}. Pass the source's as the pair "
            "(transformation, state); from a file, first load it into an optax state alone"
        )
    if _could_be_adamaxs(stored) if rule == "adamax" else not _looks_like_adamaxs(stored):
        return None
    values = "cannot be" if rule == "adamax" else "look like"
    return (
        f"does not record its optimizer, and its moments {values} Adamax's; but the optimizer is "
        f"{rule}. If they are {rule}'s, load them into an optax state alone, and transfer the "
        "pair (transformation, state)"
    )
