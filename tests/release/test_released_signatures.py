"""A call or a command that the release took is still taken, or CHANGELOG.md says what to change.

griffe compares the two sources. The hosts' classes are made at run time, so it reads their stubs.
"""

import argparse
import ast
import inspect
import pkgutil
import re
import shutil

import griffe
import pytest
from release.source import ROOT, released

from xgnn import cli

HOSTS = ["torch", "flax", "linen"]
PACKAGES = ["checkpoint", "data", "distributed", "layers", "ops", "spec", "transforms"]
PACKAGES += ["", "torch.scatter", *HOSTS]
CALLS = ("__init__", "__call__", "forward")
EXTENDED = ("Layer", "MessagePassing", "Aggregation")  # users override their methods


class Fields(griffe.Extension):
    """Specs and named tuples take their fields as arguments, as dataclasses do."""

    def on_class_instance(self, *, cls, **_):
        dataclass = griffe.ExprName("dataclass", "dataclasses")
        cls.decorators.append(griffe.Decorator(dataclass, lineno=None, endlineno=None))


def loaded(root):
    options = {"try_relative_path": False, "allow_inspection": False}
    extensions = griffe.load_extensions(Fields)
    return griffe.load("xgnn", search_paths=[root], extensions=extensions, **options)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """With only its exports marked as public, where griffe would take every file."""
    released().root.extractall(root := tmp_path_factory.mktemp("release"))
    top = loaded(root)
    for name in PACKAGES:
        package = top[name] if name else top
        exports = package.exports + (top["layers"].exports if name in HOSTS else [])
        for member in package.members.values():
            member.public = member.name in exports and member.kind is not griffe.Kind.MODULE
    return top


def is_promised(breakage):
    """Bases are private. Of a layer, so is all but its options, its call and its static methods."""
    member, owner = breakage.obj, breakage.obj.parent
    if breakage.kind is griffe.BreakageKind.CLASS_REMOVED_BASE:
        return False
    bases = {base.name for base in owner.mro()} if owner.is_class else set()
    if (owner.name in EXTENDED and not member.inherited) or not bases & {"Layer", "SpecModule"}:
        return True
    called = CALLS if "SpecModule" in bases else ["__init__"]
    return member.name in called or "staticmethod" in member.labels


def breaks(release, today):
    """Each as the names that its upgrade step must show: the object's, and the argument's."""
    found = set()
    for name in PACKAGES:
        old, new = (top[name] if name else top for top in (release, today))
        for breakage in filter(is_promised, griffe.find_breaking_changes(old, new)):
            member, argument = breakage.obj, breakage.old_value or breakage.new_value
            names = [member.parent.name] if member.parent.is_class else []
            names += [] if member.name in CALLS else [member.name]
            names += [argument.name] if isinstance(argument, griffe.Parameter) else []
            found.add((breakage.kind.value, *names))
    return found


def unexplained(found, changelog):
    entries = changelog.partition("## Unreleased")[2].partition("\n## ")[0].split("\n- ")
    quoted = [set(re.findall(r"\w+", " ".join(re.findall("`(.*?)`", x)))) for x in entries]
    return {(kind, *names) for kind, *names in found if not any(map(set(names).issubset, quoted))}


def as_it_runs(top, release):
    """With the real signatures of the functions that a factory or a decorator makes."""
    old = [m for package in ("ops", "torch.scatter") for m in release[package].members.values()]
    new = [
        top[m.parent.path.removeprefix("xgnn.")].members.get(m.name)
        for m in old
        if m.public and m.is_function
    ]
    made = [m.path.removeprefix("xgnn.") for m in new if m and m.is_attribute]
    for path in [*made, "layers.MessagePassing.forward"]:
        source, signature = top[path], inspect.signature(pkgutil.resolve_name(f"xgnn.{path}"))
        function = griffe.Function(source.name, returns=str(signature.return_annotation))
        for p in signature.parameters.values():
            kind = griffe.ParameterKind[p.kind.name.lower()]
            node = None if p.default is p.empty else ast.parse(repr(p.default), mode="eval").body
            default = griffe.get_expression(node, source.parent, parse_strings=False)
            function.parameters.add(griffe.Parameter(p.name, kind=kind, default=default))
        top.set_member(path, function)
    return top


def test_every_break_has_its_upgrade_step(release):
    left = unexplained(
        breaks(release, as_it_runs(loaded(ROOT), release)), (ROOT / "CHANGELOG.md").read_text()
    )
    assert not left, "undo these, or name each in one entry of CHANGELOG.md, in backticks"


def test_breaks_are_found(release, tmp_path):
    shutil.copytree(release.filepath.parent, tmp_path / "xgnn")
    for file, old, new in [
        ("ops/__init__.py", " relu,\n", " relu as rectifier,\n"),
        ("layers/conv/linear.py", "improved: bool = False", "improved: bool = True"),
        ("layers/conv/passing.py", "def update(", "def updated("),
        ("torch/__init__.pyi", "forward(self, input: Any", "forward(self, ids: Any"),
        ("data/loader.py", "batch_size: int = 1,", "batch_size: int,"),
    ]:
        path = tmp_path / "xgnn" / file
        path.write_text(path.read_text().replace(old, new))
    found = breaks(release, loaded(tmp_path))
    left = unexplained(found, "## Unreleased\n- `GCNConv` needs `improved=False`.\n- `DataLoader`")
    assert {names[1:] for names in found - left} == {("GCNConv", "improved")}
    assert {names[1:] for names in left} == {
        ("relu",),
        ("MessagePassing", "update"),
        ("Embedding", "input"),
        ("Embedding", "ids"),
        ("DataLoader", "batch_size"),
    }


# The release's flags and their choices, which griffe cannot see.
COMMANDS = {
    "convert": "A B --drop a --rename a=b --weights-only "
    "--format msgpack --format npz --format orbax --format safetensors --format torch",
    "doctor": "--framework jax --framework torch",
    "inspect": "A",
    "train": "--framework jax --framework torch --data A --features A --labels A --undirected "
    "--read decimal=, --save A --load A --resume --epochs 1 --seed 1 "
    "--model gat --model gatv2 --model gcn --model graph --model sage --model transformer",
}


@pytest.mark.parametrize("command", COMMANDS)
def test_the_command_takes_the_releases_flags(command):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    cli.COMMANDS[command].add_arguments(parser)
    parser.parse_args(COMMANDS[command].split())
