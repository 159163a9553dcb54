"""The Host protocol: all that xgnn knows about a library of modules, and how a host is found.

A host is one folder of the package, which holds:

    host.toml     `module`, the library's base class; and `model`, its models in words, for errors
    host.py       `HOST`, which implements the protocol
    __init__.py   the layers, from `xgnn.spec.hosting.add_layers`

`host.toml` is read without the library, so a host is imported only when one of its modules is met.
"""

import copy
import functools
import importlib
import sys
import tomllib
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

from xgnn.core.arrays import Array
from xgnn.ops.members import Batch
from xgnn.spec.layer import Layer
from xgnn.spec.parts import Buffer, Parameter
from xgnn.spec.slots import Slots

# The kinds of native layer that checkpoints convert.
KINDS = {"Linear", "Embedding", "Conv", "GRUCell", "Sequential"}
KINDS |= {"LayerNorm", "GroupNorm", "RMSNorm", "BatchNorm"}

Model = TypeVar("Model")
# Told of each module that returns: its path, and its result.
Note: TypeAlias = Callable[[str, object], None]


class Host(Protocol[Model]):
    """A path is the names that lead from a model to a module or an array, joined by dots."""

    name: ClassVar[str]  # the folder's
    framework: ClassVar[str] = "jax"  # whose arrays its modules take
    # From the name of one of the library's classes to its kind, where that name is none of `KINDS`.
    kinds: ClassVar[Mapping[str, str]] = {}
    # For a layer's settings that torch calls otherwise: from torch's name to the library's.
    spellings: ClassVar[Mapping[str, str]] = {}
    # Whether a norm's momentum is the share of the old statistics, and not that of the batch.
    momentum_is_decay: ClassVar[bool] = False
    # Whether a convolution over a window has its channels on the last axis.
    channels_last: ClassVar[bool] = False

    @abstractmethod
    def build(self, spec: Layer, arrays: Mapping[str, Parameter | Buffer], rngs: object) -> Model:
        """A model to load into. `arrays` has those that a checkpoint will fill, by path."""

    @abstractmethod
    def slots(self, model: Model) -> Slots:
        """The model's arrays, in a layout of docs/checkpoint-format.md."""

    @abstractmethod
    def modules(self, model: Model, inputs: Sequence[object] | None = None) -> dict[str, Any]:
        """Each module by its path, or its spec where the library keeps no module for one."""

    @abstractmethod
    def run(
        self, model: Model, args: Sequence[object], kwargs: Mapping[str, object], note: Note
    ) -> object:
        """The model's output in evaluation mode. The model keeps its weights and its mode."""

    def description(self, model: Model) -> dict[str, Any] | None:
        """For a model that is data and no spec, the JSON from which `described` makes it again."""
        return None

    def described(
        self, description: Mapping[str, Any], weights: Mapping[str, Any], rngs: object
    ) -> Model:
        """A model to load these weights into."""
        raise ValueError("it is a converted torch model, which is rebuilt for 'flax' alone")

    def masking(self, modules: Sequence[Model]) -> AbstractContextManager[object]:
        """For JAX: inside it, these modules' batch norms ask `edge_norms` for the real edges."""
        return nullcontext()

    def masked(self, step: Callable[..., Any], index: Array) -> Callable[..., Any]:
        """For torch: the step, in which no batch norm counts the rows that have -1 in `index`."""
        raise TypeError(f"xgnn.{self.name} masks its norms through `masking`")

    def on_real_rows(self, part: Callable[..., Array], x: Array, batch: Batch) -> Array:
        """For torch: `part(x)`, in which no norm counts the rows that `batch` marks as padding."""
        raise TypeError(f"xgnn.{self.name} masks its norms through `masking`")

    def checked_in_fx(self, step: Callable[..., Any], route: object) -> Callable[..., Any]:
        """For torch: the step, whose fx graph raises if a norm in it has counted padded edges."""
        raise TypeError(f"xgnn.{self.name} masks its norms through `masking`")

    def accepts(self, model: object) -> bool:
        """Whether a module of the library, or a tuple that starts with one, is a whole model."""
        return not isinstance(model, tuple)

    def copy_of(self, module: Model) -> Model:
        """A module like it that shares no weights."""
        return copy.deepcopy(module)

    def frozen(self, model: Model) -> Callable[..., Any]:
        """The model in evaluation mode, with weights that its later training does not change."""
        raise TypeError(f"xgnn.{self.name} cannot freeze a model; pass a function that calls it")

    def kind(self, cls: type) -> str | None:
        """The kind of a class that the library defines, if checkpoints know it."""
        kind = cls.__name__ if cls.__name__ in KINDS else self.kinds.get(cls.__name__)
        return kind if cls.__module__.startswith(library_of(self.name)) else None

    def aliases(self, model: Model) -> dict[str, str]:
        """For each tied path that `slots` leaves out, the path that it is tied to."""
        return {}

    def moments(self, tree: Model) -> Slots | None:
        """The arrays of a module inside an optimizer's state, if the library puts modules there."""
        return None

    def with_widths(self, model: Model, widths: Mapping[str, int]) -> Model:
        """The model, once the layers at these paths have the widths that they were waiting for."""
        modules = self.modules(model)
        for module, width in {modules[path]: width for path, width in widths.items()}.items():
            module.resolve_width(width)
        return model


@functools.cache
def _declared() -> dict[str, dict[str, str]]:
    folders = sys.modules["xgnn"].__path__
    found = sorted(path for folder in folders for path in Path(folder).glob("*/host.toml"))
    return {path.parent.name: tomllib.loads(path.read_text()) for path in found}


def host_names() -> tuple[str, ...]:
    return tuple(_declared())


def host_named(name: str) -> Host[Any]:
    # `torch.compile` follows attributes, even one that imports a package, but not `import_module`.
    package = getattr(sys.modules["xgnn"], name)
    file = (
        package.host if hasattr(package, "host") else importlib.import_module(f"xgnn.{name}.host")
    )
    host: Host[Any] = file.HOST
    return host


def library_of(name: str) -> str:
    return _declared()[name]["module"].rpartition(".")[0]


def expected_models() -> str:
    return ", or ".join(entry["model"] for entry in _declared().values())


def host_of(part: object) -> Host[Any] | None:
    """The host of the library whose module it is, if it is one."""
    for name, entry in _declared().items():
        library, _, base = entry["module"].rpartition(".")
        if isinstance(part, getattr(sys.modules.get(library), base, ())):
            return host_named(name)
    return None
