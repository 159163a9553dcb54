"""Chooses which cases of a cross product run. docs/testing.md has the rules; `--full` runs all.

Each case shows some facts, such as "this operator ran in float16". Of a test's cases, a few are
kept that between them show every fact.
"""

import collections
import hashlib
import inspect
import itertools

import pytest


def covering(facts):
    """Marks a test with its own facts. `facts` takes parameters of the test, and lists them."""
    return pytest.mark.covering.with_args(facts)


def full_among(values, *costly):
    """Parameters of a test, of which some run only with `--full`."""
    return [pytest.param(x, marks=[pytest.mark.full] * (x in costly)) for x in values]


def _axes(item):
    """The names in one `parametrize` are one axis, and so is each fixture that has parameters."""
    listed = [mark.args[0] for mark in item.iter_markers("parametrize")]
    axes = [x.replace(",", " ").split() if isinstance(x, str) else x for x in listed]
    return axes + [[name] for name in item.callspec.params if not any(name in x for x in axes)]


def _turn(value):
    """Values that take turns count as one in a pair: the JAX backends do, since each compiles."""
    return getattr(value, "takes_turns_as", None) or id(value)


def _facts(item):
    if not hasattr(item, "callspec"):
        return {item}
    given = item.callspec.params
    if mark := item.get_closest_marker("covering"):
        (function,) = mark.args
        return set(function(*(given[name] for name in inspect.signature(function).parameters)))
    # By identity, since a parameter may be an array or a dict.
    axes = [[(name, given[name]) for name in axis] for axis in _axes(item)]
    singles = [tuple((name, id(x)) for name, x in axis) for axis in axes]
    grouped = [tuple((name, _turn(x)) for name, x in axis) for axis in axes]
    return {*singles, *itertools.combinations(grouped, 2)}


def _cover(cases):
    """Greedy. A hash of the test's name breaks ties, so that two tests choose differently."""
    cases = sorted(cases, key=lambda item: hashlib.sha256(item.name.encode()).digest())
    facts, shown = {item: _facts(item) for item in cases}, set()
    for wanted in range(max(map(len, facts.values())), 0, -1):
        for item in cases:
            if len(facts[item] - shown) >= wanted:
                shown |= facts[item]
                yield item


def left_out(items):
    tests = collections.defaultdict(set)
    for item in items:
        if not item.get_closest_marker("full"):
            tests[item.parent, item.originalname].add(item)
    return set(items).difference(*map(_cover, tests.values()))
