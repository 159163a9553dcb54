"""The names in pickles. A pickle records a class or a function as its module and its name.

New pickles record a public package, so a file may move. Those of release 0.1.0 recorded the files.
"""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType

# The files that the release's pickles name, by the package that they were in. The list is closed.
_RELEASED = {
    "xgnn": "deployment graph record",
    "xgnn.checkpoint": "layouts verification",
    "xgnn.data": """citation container convert edge_list fields karate loader neighbors node_table
        npz tu_format""",
    "xgnn.flax": "host",
    "xgnn.layers": """activations aggr basic coarsen containers conv.attention conv.diffusion
        conv.dynamic conv.gated conv.gen conv.gmm conv.hgt conv.linear conv.networks conv.passing
        conv.pna conv.relational conv.spline hetero models.graph_network models.jumping models.mlp
        models.sequential models.stacks models.unet multi norm pool recurrent select""",
    "xgnn.linen": "host",
    "xgnn.ops": """batches build clusters dense edits frameworks indexed matrices messages points
        product shards subgraphs""",
    "xgnn.spec": "layer parts",
    "xgnn.torch": "host",
    "xgnn.torch.scatter": ".segments.composite .segments.coo .segments.csr .segments.indexed",
}
# A name from such a file is now in the same package, `xgnn` or `xgnn.layers`, unless it is here.
# New pickles name the same homes, whichever package exports them first.
_MOVED = {"Data": "xgnn.data", "Graph": "xgnn"}
_MOVED |= {"Shard": "xgnn.distributed", "over": "xgnn.distributed"}
_RENAMED = {"_blank": "blank", "_Step": "Step", "LiveRandom": "Stream"}


def _released(package: str, file: str, name: str) -> object:
    for home in (_MOVED.get(name, package), "xgnn", "xgnn.layers"):
        found = vars(importlib.import_module(home)).get(_RENAMED.get(name, name))
        if callable(found) and not name.startswith("__"):
            return found
    raise AttributeError(f"module {file!r} has no attribute {name!r}")


def publish(package: str, *parts: Callable[..., object]) -> None:
    """Makes pickles record a package's exports under that package. Call it in its last line.

    A module with no `__all__` gets one: the names that it defines, or for a folder all that it
    imports. `parts` are classes that only occur inside the exports' pickles, so they are recorded
    under the package but left out of `__all__`.
    """
    scope = vars(sys.modules[package])
    hidden = {"publish", *(part.__name__ for part in parts)}
    names = [n for n, x in scope.items() if n[0] != "_" and not isinstance(x, ModuleType)]
    if "__path__" not in scope:
        names = [n for n in names if callable(scope[n]) and scope[n].__module__ == package]
    scope.setdefault("__all__", sorted(set(names) - hidden))
    for name in [*scope["__all__"], *(part.__name__ for part in parts)]:
        member = scope.get(name)  # a lazy subpackage is not there yet
        is_named = isinstance(member, type | FunctionType) and member.__name__ == name
        if is_named and not hasattr(sys.modules.get(member.__module__), "__all__"):
            member.__module__ = _MOVED.get(name, package)
    for relative in _RELEASED.get(package, "").split():
        file = importlib.util.resolve_name(f".{relative}", package)
        if importlib.util.find_spec(file) is None:
            sys.modules[file] = importlib.util.module_from_spec(ModuleSpec(file, None))
        vars(importlib.import_module(file))["__getattr__"] = partial(_released, package, file)
