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
import types
import typing
from collections.abc import Iterator
from inspect import Parameter, Signature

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
def _unions() -> list[tuple[str, tuple[object, ...]]]:
    """The public names of unions, with their members, the widest first."""
    found = [
        (name, typing.get_args(member))
        for path in MODULES
        for name, member in exports(path)
        if typing.get_origin(member) in (typing.Union, types.UnionType)
    ]
    return sorted(found, key=lambda union: -len(union[1]))


def spelled(annotation: object, defining: str = "") -> str:
    """A type as source code, with no module paths, and with the public unions by their names."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        members, names = list(typing.get_args(annotation)), []
        for name, parts in _unions():
            if name != defining and all(part in members for part in parts):
                members, names = [x for x in members if x not in parts], [*names, name]
        return " | ".join([*names, *map(spelled, members)])
    if isinstance(annotation, typing.TypeVar):
        return spelled(annotation.__bound__) if annotation.__bound__ else annotation.__name__
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    text = re.sub(r"ForwardRef\('(.*?)'\)", r"\1", text).replace("NoneType", "None")
    return re.sub(r"(\b\w+\.)+|~", "", text).replace("ArrayT", "Array")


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
    def on_package(self, *, pkg: griffe.Module, loader: griffe.GriffeLoader, **_: object) -> None:
        self.parser, self.options = loader.docstring_parser, loader.docstring_options
        # Annotations are resolved in this module, which holds an alias for each public class.
        self.scope = griffe.Module("scope")
        described: dict[int, griffe.Object] = {}
        modules = {path: griffe.Module(path.split(".")[-1]) for path in MODULES}
        modules["xgnn"] = pkg
        pkg.members.clear()
        pkg.imports.clear()
        pkg.exports = None
        for path, module in modules.items():
            module.docstring = self.docstring(importlib.import_module(path), module)
            if module is not pkg:
                modules[path.rpartition(".")[0]].set_member(module.name, module)
        for path, module in modules.items():
            for name, member in exports(path):
                key = id(getattr(member, "spec_type", member))  # a host's class is its spec
                if key in described:
                    module.set_member(name, griffe.Alias(name, described[key], parent=module))
                    continue
                module.set_member(name, described.setdefault(key, self.described(name, member)))
                if name not in self.scope.members:
                    self.scope.set_member(name, griffe.Alias(name, f"{path}.{name}"))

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
        found = griffe.Class(name)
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
