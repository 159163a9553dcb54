"""Pairs the names of one model's weights with another's."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from xgnn.checkpoint.contents import Module
from xgnn.spec.slots import joined

Rename = Mapping[str, str | None] | Callable[[str], str | None] | None
Rules = dict[str, str | None]  # from the start of a name to its new start

# What DistributedDataParallel, torch.compile and a Lightning module put before every name.
_WRAPPERS = re.compile(r"((module|_orig_mod|model)\.)*")
_COLLECTION = re.compile(r"(params|batch_stats)\.")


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


def _lead(names: Collection[str]) -> str:
    """The wrappers that all the names start with."""
    found = [re.findall(r"\w+\.", _WRAPPERS.match(name)[0]) for name in names]  # type: ignore[index]
    lead = ""
    for members in zip(*found, strict=False):
        if len(set(members)) > 1:
            break
        lead += members[0]
    return lead


def _rules_of(function: Callable[[str], str | None], names: Collection[str]) -> Rules:
    """The function is asked only about weights. A module goes where its weights go."""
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
    """The keys may leave out the wrappers. Other names lose those that the new ones lack."""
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


class Pairing:
    """Spells a source's paths as the target does, where they differ only by habit.

    Those habits are wrappers, Linen's `convs_0` for `convs.0`, the `layers` in Flax's Sequential,
    the `nns.0` for `module_0` in PyG 1's, and the brackets round an edge type since PyG 2.4.
    """

    def __init__(
        self,
        source: Collection[str],
        source_modules: Mapping[str, Module],
        target: Collection[str],
        target_modules: Mapping[str, Module],
        rename: Rename,
    ) -> None:
        self.renamed = renamer(rename, source)
        self._pygs = {_loose(p) for p, m in target_modules.items() if m.kind == "gnn.Sequential"}
        self._paths = {path for name in target for path in ancestors(name)}
        names = [name for name in map(self.renamed, source) if name]
        old, new = _lead(names), _lead(target)
        spellings: list[Callable[[str], str]] = [
            lambda name: name,
            lambda name: joined(new[:-1], f"{name}.".removeprefix(old)[:-1]),
            lambda name: _COLLECTION.sub("", name, 1) if _COLLECTION.match(name) else name,
        ]

        def choose(spelling: Callable[[str], str]) -> int:
            """Adopts a spelling, and counts the weights whose module it finds."""
            self._spelling = spelling
            own = [self.renamed(p) for p, m in source_modules.items() if m.kind == "Sequential"]
            other = [p for p, module in target_modules.items() if module.kind == "Sequential"]
            self._sequences = {
                _loose(p) for p in [*(spelling(p) for p in own if p is not None), *other]
            }
            self._by_key: dict[str, str | None] = {}
            for path in self._paths:
                self._by_key[self._key(path)] = None if self._key(path) in self._by_key else path
            spelled = [self._spelled(name) for name in names]
            owners = {owner_of(name) for name in target}
            return sum((n in target) + (owner_of(n) in owners) for n in spelled)

        choose(max(spellings, key=choose))

    def _key(self, path: str) -> str:
        key = _loose(path)
        for found in reversed(list(re.finditer(r"(^|_)layers_(?=\d)", key))):
            if key[: found.start()] in self._sequences:
                key = key[: found.start()] + found[1] + key[found.end() :]
        for found in reversed(list(re.finditer(r"(^|_)nns_(?=\d)", key))):
            if key[: found.start()] in self._pygs:
                key = f"{key[: found.start()]}{found[1]}module_{key[found.end() :]}"
        return key

    def _spelled(self, name: str) -> str:
        name = self._spelling(name)
        for path in ancestors(name):
            found = path if path in self._paths else self._by_key.get(self._key(path))
            if found is not None:
                return found + name[len(path) :]
        return name

    def __call__(self, name: str) -> str | None:
        renamed = self.renamed(name)
        return None if renamed is None else self._spelled(renamed)


def _loose(path: str) -> str:
    return re.sub(r"[._<>]+", "_", path.replace("_orig_mod", "")).strip("_")
