"""A griffe extension that gives mkdocstrings xgnn as a user imports it.

The source files would give each name its private path, and would lack whatever is made at run time:
the hosts' classes, the elementwise functions and a spec's call. So the tree that griffe has read is
replaced by one built from the imported modules.
"""

import ast
import functools
import importlib
import inspect
import re
import sys
import types
import typing
from collections.abc import Iterator
from inspect import Parameter, Signature
from pathlib import Path

import griffe

from xgnn import Layer
from xgnn.spec.hosting import forward_signature
from xgnn.spec.hosts import host_names
from xgnn.spec.methods import methods_of

KINDS = ("conv", "aggr", "norm", "pool", "dense", "models")
HOSTS = [f"xgnn.{name}" for name in host_names()]
# An object that several of these export is described under the first, and linked from the others.
MODULES = ["xgnn", "xgnn.ops", "xgnn.layers", "xgnn.data", "xgnn.transforms", "xgnn.metrics"]
MODULES += ["xgnn.checkpoint", "xgnn.potentials", "xgnn.distributed"]
MODULES += [*sorted(HOSTS, key="xgnn.flax".__ne__), "xgnn.torch.scatter", "xgnn.torch.inits"]
MODULES += ["xgnn.spec", "xgnn.spec.options", *(f"xgnn.layers.{kind}" for kind in KINDS)]
# The specs that users subclass. They show their own methods; any other spec shows its module's.
BASES = {"Layer", "MessagePassing", "Aggregation", "Norm", "Stack", "Aggregating", "MultiHead"}
BASES |= {"GraphAttention", "Propagating", "Selecting", "Potential", "KnowledgeEmbedding"}


def exports(path: str) -> Iterator[tuple[str, object]]:
    module = importlib.import_module(path)
    names = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
    for name in sorted(names, key=str.lower):
        if not inspect.ismodule(member := getattr(module, name)):
            yield name, member


def is_spec(member: object) -> typing.TypeGuard[type[Layer]]:
    return isinstance(member, type) and issubclass(member, Layer)


def is_type_alias(name: str, member: object) -> bool:
    return bool(typing.get_origin(member)) or (member in (int, object) and name[0].isupper())


@functools.cache
def _first_exports() -> dict[int, tuple[str, object]]:
    found: dict[int, tuple[str, object]] = {}
    for path in MODULES:
        for name, member in exports(path):
            found.setdefault(id(member), (f"{path}.{name}", member))
    return found


def home_of(member: object) -> str | None:
    """The path under which an object is described. A host's class is described as its spec."""
    path, _ = _first_exports().get(id(getattr(member, "spec_type", member)), (None, None))
    return path


def is_union(annotation: object) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


def spelled(annotation: object, defining: object = None) -> str:
    """A type as source code: public types and unions by their paths, and others by bare names."""
    if is_union(annotation):
        members, paths = list(typing.get_args(annotation)), []
        unions = [x for _, x in _first_exports().values() if is_union(x) and x is not defining]
        for union in sorted(unions, key=lambda x: -len(typing.get_args(x))):
            if all(part in members for part in typing.get_args(union)):
                members = [member for member in members if member not in typing.get_args(union)]
                paths.append(str(home_of(union)))
        return " | ".join([*paths, *map(spelled, members)])
    if isinstance(annotation, typing.TypeVar):
        return spelled(annotation.__bound__) if annotation.__bound__ else annotation.__name__

    def shortened(path: re.Match[str]) -> str:
        module, name = path.groups()
        member = getattr(sys.modules.get(module), name, None)
        return (module.startswith("xgnn") and home_of(member)) or name

    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"ForwardRef\('(.*?)'\)", r"\1", text).replace("NoneType", "None")
    text = text.replace("~ArrayT", "xgnn.spec.Array").replace("~", "")
    return re.sub(r"\b(\w+(?:\.\w+)*)\.(\w+)", shortened, text)


def default_of(parameter: Parameter) -> str | None:
    value = parameter.default
    if value is Parameter.empty:
        return None
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return "..." if value is ... or repr(value).startswith("<") else repr(value)


def visible(signature: Signature) -> list[Parameter]:
    hidden = "self", "cls", "parent"  # Linen adds the last to every class
    return [parameter for name, parameter in signature.parameters.items() if name not in hidden]


def own_members(cls: type) -> dict[str, object]:
    """The public methods and properties that xgnn gives a class, apart from a built-in spec."""
    bases = [cls] if is_spec(cls) else [x for x in cls.__mro__ if x.__module__.startswith("xgnn")]
    return {
        name: getattr(cls, name)
        for base in reversed(bases)
        for name, member in vars(base).items()
        if name[0] != "_" and name != "named_modules"  # torch's own, overridden
        if isinstance(member, property) or inspect.isroutine(member)
    }


class PublicAPI(griffe.Extension):
    """Replaces the members of the package once griffe has loaded it."""

    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: object) -> None:
        self.parser, self.options = loader.docstring_parser, loader.docstring_options
        self.scope = griffe.Module("annotations")  # where their names are looked up
        self.scope["xgnn"] = griffe.Alias("xgnn", "xgnn")
        pkg.members.clear()
        pkg.imports.clear()
        pkg.exports = None
        tree = loader.modules_collection
        for path in MODULES[1:]:
            file = Path(inspect.getfile(importlib.import_module(path)))
            tree[path] = griffe.Module(path.rpartition(".")[2], filepath=file)
        for path in MODULES:
            module = tree[path]
            module.docstring = self.docstring(importlib.import_module(path), module)
            for name, member in exports(path):
                home = str(home_of(member))
                if home.endswith(f".{name}") and home != f"{path}.{name}":
                    # A link to it resolves, but mkdocstrings does not show an import again.
                    module[name] = griffe.Alias(name, tree[home])
                    module.imports[name] = home
                else:
                    module[name] = self.described(name, member)

    def described(self, name: str, member: object) -> griffe.Object:
        if is_type_alias(name, member):
            return griffe.Attribute(name, value=self.expression(spelled(member, member)))
        if isinstance(member, type):
            return self.of_class(name, member)
        if callable(member):
            return self.function(name, member, inspect.signature(member))
        found = griffe.Attribute(name)
        found.labels.add("property")
        found.docstring = self.docstring(member, found)
        return found

    def of_class(self, name: str, cls: type) -> griffe.Class:
        nearest = [*filter(None, map(home_of, cls.__mro__[1:]))][:1]
        found = griffe.Class(name, bases=[self.expression(path) for path in nearest])
        found.docstring = self.docstring(cls, found)
        if inspect.isfunction(cls.__init__) and not vars(cls).get("_is_protocol"):
            found["__init__"] = self.function("__init__", None, inspect.signature(cls.__init__))
        elif issubclass(cls, tuple):
            found["__init__"] = self.function("__init__", None, inspect.signature(cls))
        members = own_members(cls)
        if is_spec(cls) and cls is not Layer:
            found.extra["xgnn"]["call"] = self.function("call", None, forward_signature(cls))
            found.extra["xgnn"]["is_in_hosts"] = hasattr(importlib.import_module(HOSTS[0]), name)
        if is_spec(cls) and name not in BASES:
            members = {k: x for k, x in members.items() if isinstance(vars(cls)[k], staticmethod)}
            for key in methods_of(cls):
                found[key] = self.function(key, getattr(cls, key), forward_signature(cls, key))
        for key, member in members.items():
            found[key] = self.described(key, member)
        return found

    def function(self, name: str, source: object, signature: Signature) -> griffe.Function:
        parameters = [
            griffe.Parameter(
                x.name,
                kind=griffe.ParameterKind[x.kind.name.lower()],
                annotation=self.annotation(x.annotation),
                default=default_of(x),
            )
            for x in visible(signature)
        ]
        returns = self.annotation(signature.return_annotation)
        found = griffe.Function(name, parameters=griffe.Parameters(*parameters), returns=returns)
        found.docstring = source and self.docstring(source, found)
        return found

    def annotation(self, annotation: object) -> griffe.Expr | str | None:
        return None if annotation is Parameter.empty else self.expression(spelled(annotation))

    def expression(self, code: str) -> griffe.Expr | str | None:
        return griffe.get_expression(ast.parse(code, mode="eval").body, self.scope)

    def docstring(self, source: object, parent: griffe.Object) -> griffe.Docstring | None:
        text = inspect.getdoc(source)
        if not text:
            return None
        return griffe.Docstring(
            text, parent=parent, parser=self.parser, parser_options=self.options
        )
