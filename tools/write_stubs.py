"""Writes the .pyi files that show editors and type checkers the generated module classes.

Run it after changing a layer's options, arguments or docstring. A test fails until then.
"""

import importlib
import inspect
import subprocess
import sys
import textwrap
import types
import typing
from pathlib import Path

from xgnn import layers
from xgnn.core import arrays, graph
from xgnn.spec.hosting import forward_signature, with_keywords
from xgnn.spec.hosts import host_names
from xgnn.spec.methods import methods_of

ROOT = Path(__file__).resolve().parents[1]
# The unions that read better by their names, the widest first.
ALIASES = [(graph, "Adj"), (arrays, "Features"), (arrays, "Sizes")]


class Stub:
    """The lines of one host's file, and the imports that its annotations need."""

    def __init__(self, host: str) -> None:
        self.package = importlib.import_module(f"xgnn.{host}")
        self.base = importlib.import_module(f"xgnn.{host}.modules").SpecModule
        self.imports: set[str] = set()

    def imported(self, module: str, name: str) -> str:
        if module.startswith(("xgnn", "typing", "collections")):
            is_exported = module == "xgnn.layers" and name in self.package.__all__
            self.imports.add(f"from {module} import {name}" + f" as {name}" * is_exported)
        elif module != "builtins":
            self.imports.add(f"import {module}")
            return f"{module}.{name}"
        return name

    def union(self, members: list[object]) -> str:
        words = []
        for module, name in ALIASES:
            parts = typing.get_args(getattr(module, name))
            if all(part in members for part in parts):
                words.append(self.imported(module.__name__, name))
                members = [member for member in members if member not in parts]
        return " | ".join([*words, *map(self.spelled, members)])

    def spelled(self, annotation: object) -> str:
        origin, arguments = typing.get_origin(annotation), list(typing.get_args(annotation))
        if annotation in (None, types.NoneType, ...):
            return "..." if annotation is ... else "None"
        if annotation is inspect.Parameter.empty or annotation in (object, typing.Any):
            return self.imported("typing", "Any") if annotation is not object else "object"
        if isinstance(annotation, list):
            return f"[{', '.join(map(self.spelled, annotation))}]"
        if isinstance(annotation, typing.TypeVar):
            return self.imported(annotation.__module__, annotation.__name__)
        if origin in (typing.Union, types.UnionType):
            return self.union(arguments)
        if origin is not None:
            inner = map(repr if origin is typing.Literal else self.spelled, arguments)
            return f"{self.spelled(origin)}[{', '.join(inner)}]"
        return self.imported(*home_of(annotation))

    def function(self, name: str, signature: inspect.Signature, returned: str = "") -> str:
        class Text(str):
            __repr__ = str.__str__

        def spelled(p: inspect.Parameter) -> inspect.Parameter:
            is_plain = p.default is p.empty or isinstance(p.default, int | float | str | None)
            annotation = p.empty if p.name == "self" else Text(self.spelled(p.annotation))
            return p.replace(annotation=annotation, default=p.default if is_plain else Text("..."))

        arguments = inspect.Signature([spelled(p) for p in signature.parameters.values()])
        returned = returned or self.spelled(signature.return_annotation)
        return f"def {name}{arguments} -> {returned}: ..."

    def layer(self, cls: type) -> str:
        spec_type = cls.spec_type
        made = with_keywords(inspect.signature(spec_type.__init__), self.package.module)
        if "parent" in (own := inspect.signature(cls).parameters):  # Linen adds it to every class
            parent = own["parent"].replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=object)
            made = made.replace(parameters=[*made.parameters.values(), parent])
        call = with_keywords(forward_signature(spec_type), self.base.__call__)
        # With a state, the output is a pair.
        returned = self.spelled(typing.Any) if "state" in call.parameters else ""
        text = inspect.getdoc(spec_type)
        raw = "r" * ("\\" in text)
        lines = [f'{raw}"""{text}\n"""', "", self.function("__init__", made)]
        for name in ["forward"] * ("forward" in vars(cls)) + ["__call__"]:
            lines.append(self.function(name, call, returned))
        for name in methods_of(spec_type):
            call = with_keywords(forward_signature(spec_type, name), self.base.__call__)
            lines.append(self.function(name, call, returned))
        for name, member in vars(cls).items():
            if isinstance(member, staticmethod):
                lines += ["@staticmethod", self.function(name, inspect.signature(member))]
        base = (
            cls.__base__ if cls.__base__.__module__.endswith((".habits", ".norms")) else self.base
        )
        named = self.imported(base.__module__, base.__name__)
        return f"class {cls.__name__}({named}):\n" + textwrap.indent("\n".join(lines), "    ")

    def file_of(self, found: object) -> str:
        """The module that defines it, which `publish` has taken out of its `__module__`."""
        if own := next(filter(inspect.isfunction, [found, *vars(found).values()]), None):
            return own.__globals__["__name__"]
        # A class without methods. A module is listed only after those that it imports.
        files = [name for name in sys.modules if name.startswith("xgnn.")]
        return next(n for n in files if vars(sys.modules[n]).get(found.__name__) is found)

    def member(self, name: str) -> str:
        found = getattr(self.package, name)
        if inspect.isclass(found) and issubclass(found, self.base):
            return self.layer(found)
        if name == "to_hetero" and "__signature__" in vars(found):
            return self.function(name, inspect.signature(found))
        if inspect.ismodule(found):
            self.imports.add(f"from {self.package.__name__} import {name} as {name}")
        elif found is getattr(layers, name, None):
            self.imports.add(f"from xgnn.layers import {name} as {name}")
        elif name == found.__name__:
            self.imports.add(f"from {self.file_of(found)} import {name} as {name}")
        else:
            return f"{name} = {self.imported(found.__globals__['__name__'], found.__name__)}"
        return ""


def home_of(cls: type) -> tuple[str, str]:
    """The shortest path that has it, since a library may define it in a private module."""
    steps, name = cls.__module__.split("."), cls.__name__.rpartition(".")[2]
    paths = (".".join(steps[:count]) for count in range(1, len(steps) + 1))
    return next(x for x in paths if vars(importlib.import_module(x)).get(name) is cls), name


def stub(host: str) -> str:
    writer = Stub(host)
    members = [writer.member(name) for name in sorted(writer.package.__all__)]
    writer.imported(writer.base.__module__, "SpecModule")
    head = [
        "# Written by tools/write_stubs.py. Do not edit.",
        '# mypy: disable-error-code="override"',
    ]
    text = "\n".join([*head, *sorted(writer.imports), *filter(None, members)])
    for command in (["check", "--fix-only", "--select", "I"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", str(path_of(host))]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True).stdout
    return text


def path_of(host: str) -> Path:
    return ROOT / "xgnn" / host / "__init__.pyi"


if __name__ == "__main__":
    for host in host_names():
        path_of(host).write_text(stub(host))
