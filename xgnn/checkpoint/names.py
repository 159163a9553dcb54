"""Pairs the names of one model's weights with another's."""

import dataclasses
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TypeVar

from xgnn.checkpoint.contents import Checkpoint, Module
from xgnn.spec.slots import joined

T = TypeVar("T")
Rename = Mapping[str, str | None] | Callable[[str], str | None] | None
Rules = dict[str, str | None]  # from the start of a name to its new start

# What DistributedDataParallel, torch.compile and a Lightning module put before every name.
_WRAPPERS = re.compile(r"((module|_orig_mod|model)\.)*")
_COLLECTION = re.compile(r"^(params|batch_stats)\.")
_STEP = re.compile(r"(^|_)(layers_|nns_)(?=\d)")


def owner_of(name: str) -> str:
    """The path of the module that holds a weight or a module."""
    return name.rpartition(".")[0]


def without_wrappers(name: str) -> str:
    return _WRAPPERS.sub("", name, 1).replace("_orig_mod.", "")


def ancestors(name: str) -> Iterator[str]:
    """The name, and the path of each module around it."""
    while name:
        yield name
        name = owner_of(name)


def holders(name: str) -> Iterator[tuple[str, str]]:
    """For each module around a weight, up to the model: its path, and the weight's name in it."""
    for path in (*ancestors(owner_of(name)), ""):
        yield path, name[len(path) :].removeprefix(".")


def _lead(names: Collection[str]) -> str:
    """The prefix of wrappers, such as "module.", that all the names start with."""
    shared = os.path.commonprefix(list(names))  # noqa: RUF071  (they are no paths)
    return shared.removesuffix(_WRAPPERS.sub("", shared, 1))


def _rules_of(function: Callable[[str], str | None], names: Collection[str]) -> Rules:
    """A renaming function as rules. It is asked only about weights, and modules follow those."""
    rules = {name: function(name) for name in names}
    for old, new in list(rules.items()):
        while old and new and old.rpartition(".")[2] == new.rpartition(".")[2]:
            old, new = owner_of(old), owner_of(new)
            rules.setdefault(old, new)
    for name in names:
        if rules[name] is None and "." in name:
            rules.setdefault(owner_of(name), None)
    return rules


def _checked(rename: Mapping[str, str | None], names: Collection[str]) -> Rules:
    """A `rename` dict as rules. Its keys may leave out the stored names' wrapper prefix.

    If the new names leave out that prefix, the names that are not renamed lose it too.
    """
    paths, lead = {"", *(path for name in names for path in ancestors(name))}, _lead(names)
    rules = {}
    for key, new in rename.items():
        old, new = key.strip("."), new and new.strip(".")
        if old not in paths and lead + old not in paths:
            raise ValueError(f"rename has {key!r}, but no stored name starts with that")
        rules[old if old in paths else lead + old] = new
    kept = lead
    while not all(new is None or f"{new}.".startswith(kept) for new in rules.values()):
        kept = kept.partition(".")[2]
    if kept != lead and not any(path in rules for path in (*ancestors(lead[:-1]), "")):
        rules[lead[:-1]] = kept[:-1]
    return rules


def renamer(rename: Rename, names: Collection[str]) -> Callable[[str], str | None]:
    """The user's `rename`, as a function of these weights' names and of their modules' paths."""
    if not (rename is None or callable(rename) or isinstance(rename, Mapping)):
        raise TypeError(f"rename has type {type(rename).__name__}; expected a dict or a function")
    rules = _rules_of(rename, names) if callable(rename) else _checked(rename or {}, names)

    def renamed(name: str) -> str | None:
        old = next((path for path in (*ancestors(name), "") if path in rules), None)
        if old is None:
            return name
        new = rules[old]
        return None if new is None else joined(new, name[len(old) :].lstrip("."))

    return renamed


def with_names(stored: Checkpoint, new_name: Callable[[str], str | None]) -> Checkpoint:
    """The checkpoint under other names, and without the entries that get None."""

    def changed(entries: dict[str, T]) -> dict[str, T]:
        found: dict[str, T] = {}
        for name, value in entries.items():
            if (new := new_name(name)) is not None and found.setdefault(new, value) is not value:
                raise ValueError(f"{name} and another entry would both be named {new}")
        return found

    def listed(names: list[str]) -> list[str]:
        return list(changed(dict.fromkeys(names)))

    if moments := stored.moments():
        moments = dataclasses.replace(
            moments,
            slots={slot: changed(values) for slot, values in moments.slots.items()},
            lagging=changed(moments.lagging),
            groups=moments.groups and [g | {"params": listed(g["params"])} for g in moments.groups],
        )
    return dataclasses.replace(
        stored,
        weights=changed(stored.weights),
        modules={new: m for p, m in stored.modules.items() if (new := new_name(p)) is not None},
        buffers=stored.buffers and listed(stored.buffers),
        aliases={k: first for k, v in changed(stored.aliases).items() if (first := new_name(v))},
        unshaped=listed(stored.unshaped),
        optimizer=moments,
    )


def _loose(path: str) -> str:
    return re.sub(r"[._<>]+", "_", path.replace("_orig_mod", "")).strip("_")


def pairing(
    renamed: Callable[[str], str | None],
    source: tuple[Collection[str], Mapping[str, Module]],
    target: tuple[Collection[str], Mapping[str, Module]],
) -> Callable[[str], str | None]:
    """A function from a stored name to the target's, where they differ only by convention.

    The conventions are wrapper prefixes, Linen's `convs_0` for `convs.0`, the `layers` in Flax's
    Sequential, PyG 1's `nns.0` for `module_0`, and the brackets around an edge type since PyG 2.4.
    `source` and `target` each hold the names of the weights, and the modules by path.
    """
    (stored, stored_types), (wanted, types) = source, target
    paths, owners = {p for name in wanted for p in ancestors(name)}, set(map(owner_of, wanted))

    def pair_with(unwrapped: Callable[[str], str]) -> Callable[[str], str | None]:
        own = (renamed(path) for path, m in stored_types.items() if m.kind == "Sequential")
        sequences = [unwrapped(path) for path in own if path is not None]
        sequences += [path for path, module in types.items() if module.kind == "Sequential"]
        # From a container's path, and what it puts before a step's number, to the plain spelling.
        steps = {(_loose(path), "layers_"): "" for path in sequences}
        steps |= {
            (_loose(p), "nns_"): "module_" for p in types if types[p].kind == "gnn.Sequential"
        }

        def key(path: str) -> str:
            return _STEP.sub(
                lambda m: m[1] + steps.get((m.string[: m.start()], m[2]), m[2]), _loose(path)
            )

        by_key: dict[str, str | None] = {}  # None where two paths have one key
        for path in paths:
            by_key[key(path)] = None if key(path) in by_key else path

        def pair(old: str) -> str | None:
            if (name := renamed(old)) is None:
                return None
            for path in ancestors(name := unwrapped(name)):
                if found := path if path in paths else by_key.get(key(path)):
                    return found + name[len(path) :]
            return name

        return pair

    def matches(pair: Callable[[str], str | None]) -> int:
        return sum((n in wanted) + (owner_of(n) in owners) for n in filter(None, map(pair, stored)))

    old, new = _lead([name for name in map(renamed, stored) if name]), _lead(wanted)
    ways: list[Callable[[str], str]] = [
        lambda name: name,
        lambda name: joined(new[:-1], f"{name}.".removeprefix(old)[:-1]),
        lambda name: _COLLECTION.sub("", name),
    ]
    return max(map(pair_with, ways), key=matches)
