"""A griffe extension that gives mkdocstrings xgnn as a user imports it.

The source files would give each name its private path, and would lack whatever is made at run time:
the hosts' classes, the elementwise functions and a spec's call. So the tree that griffe has read is
replaced by one built from the imported modules.
"""

import ast
import functools
import importlib
import inspect
import types
import typing
from collections.abc import Iterator
from inspect import Parameter, Signature
from pathlib import Path

import griffe
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from xgnn import Layer
from xgnn.spec.hosting import forward_signature
from xgnn.spec.hosts import host_names
from xgnn.spec.methods import methods_of

KINDS = ("conv", "aggr", "norm", "pool", "dense", "models")
HOSTS = [f"xgnn.{name}" for name in dict.fromkeys(["torch", "flax", *host_names()])]
# An object that several of these export is described under the first, and linked from the others.
MODULES = ["xgnn", "xgnn.ops", "xgnn.layers", "xgnn.data", "xgnn.transforms", "xgnn.metrics"]
MODULES += ["xgnn.checkpoint", "xgnn.potentials", "xgnn.distributed", "xgnn.data.torch"]
MODULES += [*HOSTS, "xgnn.torch.scatter", "xgnn.torch.inits"]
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
    """The path under which an object is described."""
    member = getattr(member, "spec_type", member)  # a host's class is described as its spec
    if isinstance(member, type) and member.__module__ == "xgnn.data.torch":
        member = member.__bases__[-1]  # it differs only in a default
    path, _ = _first_exports().get(id(member), (None, None))
    return path


def is_union(annotation: object) -> bool:
    return typing.get_origin(annotation) in (typing.Union, types.UnionType)


@functools.cache
def _unions() -> list[tuple[str, tuple[object, ...]]]:
    """The unions that read better by their names, with their members, the widest first."""
    named = [*_first_exports().values(), ("ArrayLike", ArrayLike), ("DTypeLike", DTypeLike)]
    found = [(name, typing.get_args(union)) for name, union in named if is_union(union)]
    # One that includes None, such as `Act`, would match arguments that mean something else.
    return sorted((x for x in found if types.NoneType not in x[1]), key=lambda x: -len(x[1]))


def spelled(annotation: object, defining: str = "") -> str:
    """A type as source code: xgnn's public types by their paths, and others by bare names."""
    origin, members = typing.get_origin(annotation), list(typing.get_args(annotation))
    if is_union(annotation):
        names = []
        for name, parts in _unions():
            if not name.endswith(f".{defining}") and all(part in members for part in parts):
                members, names = [x for x in members if x not in parts], [*names, name]
        return " | ".join([*names, *map(spelled, members)])
    if origin is np.ndarray:
        return "ndarray"
    if origin and members:
        inner = map(repr if origin is typing.Literal else spelled, members)
        return f"{spelled(origin)}[{', '.join(inner)}]"
    match annotation:
        case list():
            return f"[{', '.join(map(spelled, annotation))}]"
        case typing.TypeVar():
            return spelled(annotation.__bound__ or annotation.__name__)
        case typing.ForwardRef():
            return annotation.__forward_arg__
        case None | types.NoneType:
            return "None"
        case types.EllipsisType():
            return "..."
    is_own = getattr(annotation, "__module__", "").startswith("xgnn")
    return (is_own and home_of(annotation)) or str(getattr(annotation, "__name__", annotation))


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
    """The public methods and properties of a class, less those that a public base shows."""
    shown = {x for base in cls.__mro__[1:] if home_of(base) for x in base.__mro__}
    bases = [x for x in cls.__mro__ if x.__module__.startswith("xgnn") and x not in shown]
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
            return griffe.Attribute(name, value=self.expression(spelled(member, name)))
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
            hosted = getattr(importlib.import_module(HOSTS[0]), name, None)
            found.extra["xgnn"]["is_in_hosts"] = getattr(hosted, "spec_type", None) is cls
        if is_spec(cls) and name not in BASES:
            static = inspect.getmembers_static(cls, lambda x: isinstance(x, staticmethod))
            members = {key: members[key] for key, _ in static if key in members}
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
        found.docstring = self.docstring(source, found) if source else None
        return found

    def annotation(self, annotation: object) -> griffe.Expr | str | None:
        return None if annotation is Parameter.empty else self.expression(spelled(annotation))

    def expression(self, code: str) -> griffe.Expr | str | None:
        node = ast.parse(code, mode="eval").body
        return griffe.get_expression(node, self.scope, parse_strings=False)

    def docstring(self, source: object, parent: griffe.Object) -> griffe.Docstring | None:
        text = inspect.getdoc(source)
        if not text:
            return None
        return griffe.Docstring(
            text, parent=parent, parser=self.parser, parser_options=self.options
        )
