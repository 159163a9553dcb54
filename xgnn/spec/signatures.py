"""Makes a function that has a given signature in its code, and not only in `__signature__`.

fx and `torch.export` read the argument names from the code object, and `torch.compile` counts
recompilations by it, so a wrapper will not do. The function is written out, as `dataclasses` does.
"""

import inspect
from collections.abc import Callable
from typing import Any


def written_out(
    like: Callable[..., object], signature: inspect.Signature, body: str, **closure: object
) -> Callable[..., Any]:
    """A function with the name and the docstring of `like`, whose `body` is one line."""
    parameters = signature.parameters.values()
    bare = inspect.Signature([inspect.Parameter(p.name, p.kind) for p in parameters])
    source = f"def make({', '.join(closure)}):\n def forward{bare}: {body}\n return forward"
    scope: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, f"<{like.__qualname__}>", "exec"), scope)
    function: Callable[..., Any] = scope["make"](**closure)

    optional = [p for p in parameters if p.default is not p.empty]
    function.__defaults__ = tuple(p.default for p in optional if p.kind is not p.KEYWORD_ONLY)
    function.__kwdefaults__ = {p.name: p.default for p in optional if p.kind is p.KEYWORD_ONLY}
    types = {p.name: p.annotation for p in parameters} | {"return": signature.return_annotation}
    function.__annotations__ = {n: x for n, x in types.items() if x is not signature.empty}
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(function, attribute, getattr(like, attribute))
    return function
