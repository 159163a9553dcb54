"""Writes the .pyi files that show editors and type checkers the generated module classes.

Run it after changing a layer's options, arguments or docstring. A test fails until then.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from xgnn import Layer, layers
from xgnn.spec.hosting import exported, forward_signature

ROOT = Path(__file__).resolve().parents[1]


class Host(NamedTuple):
    imports: tuple[str, ...]
    more_options: tuple[str, ...]
    calls: tuple[str, ...]
    more_inputs: tuple[str, ...] = ()


_TARGETS = "from xgnn.xla_ffi.lowering import targets\ncustom_calls = targets"
_MODE = ("deterministic: bool | None = None",)
HOSTS = {
    "torch": Host(("from xgnn.torch import scatter as scatter",), (), ("forward", "__call__")),
    "flax": Host(
        ("from flax import nnx", _TARGETS), ("rngs: nnx.Rngs | None = None",), ("__call__",), _MODE
    ),
    "linen": Host(
        (_TARGETS,), ("parent: Any = ...", "name: str | None = None"), ("__call__",), _MODE
    ),
}


def _spelled(annotation: Any) -> str:
    text = inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])", "", text).replace("NoneType", "None")


def _arguments(parameters: list[inspect.Parameter], more: tuple[str, ...]) -> str:
    written, stars = ["self"], {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
    for p in parameters:
        if p.kind is p.KEYWORD_ONLY and "*" not in written:
            written.append("*")
        default = "" if p.default is p.empty else f" = {p.default!r}"
        written.append(f"{stars.get(p.kind.name, '')}{p.name}: {_spelled(p.annotation)}{default}")
    rest = [written.pop()] if written[-1].startswith("**") else []
    opened = any(argument.startswith("*") for argument in written)
    return ", ".join([*written, *["*"] * (bool(more) and not opened), *more, *rest])


def _class(spec_type: type[Layer], host: Host) -> str:
    options = list(inspect.signature(spec_type).parameters.values())
    call = forward_signature(spec_type)
    inputs = _arguments(list(call.parameters.values())[1:], host.more_inputs)
    lines = [f'"""{inspect.getdoc(spec_type)}\n"""', ""]
    lines += [f"def __init__({_arguments(options, host.more_options)}) -> None: ..."]
    lines += [
        f"def {name}({inputs}) -> {_spelled(call.return_annotation)}: ..." for name in host.calls
    ]
    for name, member in vars(spec_type).items():
        if isinstance(member, staticmethod) and not name.startswith("_"):
            taken = ", ".join(f"{p}: Any" for p in inspect.signature(member).parameters)
            lines += ["@staticmethod", f"def {name}({taken}) -> Any: ..."]
    return f"class {spec_type.__name__}(SpecModule):\n" + textwrap.indent("\n".join(lines), "    ")


def stub(name: str) -> str:
    host, members = HOSTS[name], exported(layers, lambda spec_type: spec_type)
    specs = [x for x in members.values() if dataclasses.is_dataclass(x)]
    shared = [n for n, x in members.items() if x not in specs and n != "to_hetero"]
    lines = [
        "# Written by tools/write_stubs.py. Do not edit.",
        '# mypy: disable-error-code="override"',
        "from collections.abc import Mapping, Sequence",
        "from typing import Any",
        "from xgnn.core.graph import Graph",
        *(f"from xgnn.layers import {n} as {n}" for n in shared),
        f"from xgnn.{name}.host import SpecModule, module as module, to_hetero as to_hetero",
        *host.imports,
        *(_class(spec_type, host) for spec_type in specs),
    ]
    text = "\n".join(lines)
    for command in (["check", "--fix-only", "--select", "I"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--stdin-filename", str(path_of(name))]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True).stdout
    return text


def path_of(name: str) -> Path:
    return ROOT / "xgnn" / name / "__init__.pyi"


if __name__ == "__main__":
    for name in HOSTS:
        path_of(name).write_text(stub(name))
