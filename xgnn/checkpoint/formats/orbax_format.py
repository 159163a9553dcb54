"""Orbax's folders. They are always read as plain trees, whichever handler they name."""

import inspect
import json
import math
from pathlib import Path

import numpy as np

from xgnn.checkpoint.contents import Checkpoint, Refusal, check_fits_in_memory
from xgnn.checkpoint.formats import trees
from xgnn.checkpoint.formats.flat import version_of

try:
    import jax
    import orbax.checkpoint as orbax
except ImportError as error:
    raise ImportError("Orbax checkpoints need: pip install orbax-checkpoint") from error

_CHUNK_BYTES = 1 << 24
_COPIES = "deepcopy_host_arrays"


def _items(folder: Path) -> dict[str, Path]:
    """The trees in a folder, or in the latest step of a `CheckpointManager`'s."""
    if (folder / "_METADATA").exists():
        return {"": folder}
    inner = sorted(path for path in folder.iterdir() if path.is_dir())
    steps = {int(n): path for path in inner if (n := path.name.rpartition("_")[2]).isdecimal()}
    if steps:
        return _items(steps[max(steps)])
    if items := {path.name: path for path in inner if (path / "_METADATA").exists()}:
        return items
    raise Refusal("it is a folder, and holds no Orbax checkpoint")


def _restored(folder: Path) -> trees.Tree:
    with orbax.PyTreeCheckpointer() as checkpointer:
        layout = checkpointer.metadata(folder).item_metadata.tree
        arrays = [x for x in jax.tree.leaves(layout) if getattr(x, "shape", None) is not None]
        check_fits_in_memory(sum(math.prod(x.shape) * x.dtype.itemsize for x in arrays))

        def how(leaf: object) -> object:  # as NumPy, since the devices that saved it may be absent
            return orbax.RestoreArgs(np.ndarray if hasattr(leaf, "shape") else None)

        tree: trees.Tree = checkpointer.restore(folder, restore_args=jax.tree.map(how, layout))
    return tree


def read(path: Path) -> Checkpoint:
    items = _items(path.absolute())
    if len(items) > 1:
        return trees.foreign({name: _restored(folder) for name, folder in items.items()})
    (folder,) = items.values()
    about = folder / "_CHECKPOINT_METADATA"
    notes = (about.exists() and json.loads(about.read_text()).get("custom_metadata")) or {}
    if "xgnn" not in notes:
        return trees.foreign(_restored(folder))
    version_of(notes["xgnn"])
    empty = {
        tuple(keys): np.zeros(0, dtype).reshape(shape) for keys, shape, dtype in notes["xgnn_empty"]
    }
    arrays = trees.flat(_restored(folder)) if notes["xgnn_arrays"] else {}
    return trees.from_own_arrays(arrays | empty, notes["xgnn"])


def write(checkpoint: Checkpoint, path: Path) -> None:
    flat, metadata = trees.own_arrays(checkpoint)
    # Orbax takes neither an empty array nor an empty tree.
    stored = trees.nested({keys: x for keys, x in flat.items() if x.size})
    empty = [(keys, x.shape, x.dtype.name) for keys, x in flat.items() if not x.size]
    notes = {"xgnn": metadata, "xgnn_arrays": bool(stored), "xgnn_empty": empty}
    stored = stored or trees.nested({trees.METADATA: trees.as_bytes(metadata)})
    how = jax.tree.map(lambda _: orbax.SaveArgs(chunk_byte_size=_CHUNK_BYTES), stored)
    # Orbax first copies every array, to save them in the background. Since 0.12.5 it need not.
    handler = orbax.type_handlers.NumpyHandler
    options = dict.fromkeys(inspect.signature(handler).parameters.keys() & {_COPIES}, False)
    handlers = orbax.type_handlers.create_type_handler_registry((np.ndarray, handler(**options)))
    with orbax.Checkpointer(orbax.PyTreeCheckpointHandler(type_handler_registry=handlers)) as saver:
        saver.save(path, orbax.args.PyTreeSave(stored, how), custom_metadata=notes)
