"""Writes the API reference in docs/api from the docstrings.

Run it after changing a public name, signature or docstring. A test fails until then.
"""

import importlib
import inspect
import re
import textwrap
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from xgnn import Layer, layers
from xgnn.core.record.store import derived
from xgnn.spec.hosting import forward_signature
from xgnn.spec.hosts import host_names
from xgnn.spec.methods import methods_of

ROOT = Path(__file__).resolve().parents[1]
HOSTS = [f"xgnn.{name}" for name in host_names()]
KINDS = {
    "conv": "Convolutions",
    "aggr": "Aggregations",
    "norm": "Norms",
    "pool": "Pools",
    "dense": "Dense layers",
    "models": "Models",
}
BLOCKS = [f"xgnn.layers.{package}" for package in KINDS]
BASES = [Layer, layers.MessagePassing, layers.Aggregation, layers.norm.Norm, layers.models.Stack]
BASES += [layers.conv.Aggregating, layers.conv.MultiHead, layers.conv.GraphAttention]
BASES += [layers.conv.Propagating, layers.pool.Selecting, layers.models.Potential]
BASES += [layers.models.KnowledgeEmbedding]
PAGES = {
    "xgnn": ["xgnn"],
    "layers": ["xgnn.layers"],
    "hosts": HOSTS,
    "spec": ["xgnn.spec", "xgnn.spec.options"],
    "blocks": BLOCKS,
    "ops": ["xgnn.ops"],
    "transforms": ["xgnn.transforms"],
    "metrics": ["xgnn.metrics"],
    "scatter": ["xgnn.torch.scatter"],
    "inits": ["xgnn.torch.inits"],
    "potentials": ["xgnn.potentials"],
    "checkpoint": ["xgnn.checkpoint"],
    "data": ["xgnn.data", "xgnn.distributed"],
}


class _Shown(str):
    __repr__ = str.__str__


def _arguments(signature: inspect.Signature) -> str:
    """Without annotations and `self`, and with no address in a default."""

    def plain(parameter: inspect.Parameter) -> inspect.Parameter:
        default = parameter.default
        if default is not parameter.empty and callable(default):
            default = _Shown(getattr(default, "__name__", default))
        return parameter.replace(annotation=parameter.empty, default=default)

    hidden = "self", "cls", "parent"  # Linen adds the last to every class
    parameters = [plain(p) for p in signature.parameters.values() if p.name not in hidden]
    return str(inspect.Signature(parameters))


def _is_spec(member: Any) -> bool:
    return isinstance(member, type) and issubclass(member, Layer)


def _as_on_a_module(spec_type: type[Layer], name: str) -> Callable[..., None]:
    """A stand-in for a spec's `@method`, without `m`."""

    def shown() -> None: ...

    shown.__doc__ = inspect.getdoc(getattr(spec_type, name))
    vars(shown)["__signature__"] = forward_signature(spec_type, name)
    return shown


def _methods(owner: type) -> dict[str, Any]:
    """A built-in spec promises the methods that its modules have, and a base to subclass all."""
    if _is_spec(owner) and owner not in BASES:
        own = vars(owner).items()
        static = {name: x for name, x in own if isinstance(x, staticmethod) and name[0] != "_"}
        # An inherited method is shown only here if no public layer above has it.
        above = [base for base in owner.__mro__[1:] if base.__name__ in layers.__all__]
        listed = {getattr(base, name) for base in above for name in methods_of(base)}
        names = [name for name in methods_of(owner) if getattr(owner, name) not in listed]
        return {name: _as_on_a_module(owner, name) for name in names} | static
    bases = [owner] if _is_spec(owner) else owner.__mro__
    return {
        name: member
        for base in reversed(bases)
        if base.__module__.startswith("xgnn")
        for name, member in vars(base).items()
        if name != "named_modules"  # it is torch's own
        if not name.startswith("_") and (isinstance(member, property) or inspect.isroutine(member))
    }


def _calls(name: str, member: Any) -> list[str]:
    if isinstance(member, property | derived) or inspect.ismodule(member):
        return [name]
    member = getattr(member, "__func__", member)
    if isinstance(member, type) and issubclass(member, Exception):
        return [name]
    calls = [name + _arguments(inspect.signature(member))]
    if _is_spec(member) and member is not Layer:
        calls.append(f"{name}(...){_arguments(forward_signature(member))}")
    return calls


def _entries(module_name: str) -> Iterator[tuple[str, Any]]:
    """Each public name and method, less the layers that another package only repeats."""
    module = importlib.import_module(module_name)
    names = getattr(module, "__all__", None) or [name for name in vars(module) if name[0] != "_"]
    own = {"to_hetero", "MessagePassing"} if module_name in HOSTS else set()
    repeated = {*layers.__all__} - own
    for name in sorted(names):
        member = getattr(module, name)
        if module_name in HOSTS + BLOCKS and name in repeated:
            continue
        yield name, member
        if name == "MessagePassing" and module_name in set(HOSTS) - {"xgnn.torch"}:
            continue  # its methods are those of torch's
        if isinstance(member, type):
            yield from ((f"{name}.{key}", value) for key, value in _methods(member).items())


def _escaped(text: str) -> str:
    return re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or f"\\{found[2]}", text)


def _markdown(docstring: str) -> Iterator[str]:
    for paragraph in docstring.split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if paragraph.startswith("    "):
            yield f"```text\n{textwrap.dedent(paragraph)}\n```"
        elif title in ("Args:", "Attributes:"):
            items = [" ".join(item.split()) for item in re.split(r"\n(?=    \S)", body)]
            named = [re.sub(r"^([\w*, ]+):", r"`\1`:", item) for item in items]
            yield "\n".join(f"- {_escaped(item)}" for item in named)
        else:
            yield _escaped(" ".join(paragraph.split()))


def _section(name: str, member: Any, depth: int) -> list[str]:
    if typing.get_origin(member) or member is int:  # an alias of a type
        meaning = re.sub(r"\b(?:\w+\.)+", "", inspect.formatannotation(member)).replace(
            "NoneType", "None"
        )
        return [f"{'#' * depth} `{name}`", f"```text\n{textwrap.fill(meaning, 96)}\n```"]
    docstring = inspect.getdoc(getattr(member, "__func__", member))
    if not docstring and "." not in name:
        raise ValueError(f"{name} is public, and has no docstring")
    calls = [textwrap.fill(call, 96, subsequent_indent="    ") for call in _calls(name, member)]
    heading = f"{'#' * (depth + name.count('.'))} `{name}`"
    return [heading, "\n".join(["```text", *calls, "```"]), *_markdown(docstring or "")]


def _kind_of(name: str) -> str:
    found = (title for package, title in KINDS.items() if name in vars(getattr(layers, package)))
    return next(found, "Functions") if name[0].isupper() else "Functions"


def page(modules: list[str]) -> str:
    blocks = ["<!-- Written by tools/public_api.py from the docstrings. Do not edit. -->"]
    for module in map(importlib.import_module, modules):
        blocks += [f"# `{module.__name__}`", *_markdown(module.__doc__)]
        # The layers come by their packages, and the functions after those.
        groups: dict[str, list[str]] = {}
        for name, member in _entries(module.__name__):
            if not inspect.ismodule(member):
                title = _kind_of(name.split(".")[0]) if module is layers else ""
                groups.setdefault(title, []).extend(_section(name, member, 3 if title else 2))
        for title in sorted(groups, key=["", *KINDS.values(), "Functions"].index):
            blocks += [f"## {title}" * bool(title), *groups[title]]
    return "\n\n".join(filter(None, blocks)) + "\n"


def pages() -> dict[Path, str]:
    return {ROOT / "docs" / "api" / f"{name}.md": page(modules) for name, modules in PAGES.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
