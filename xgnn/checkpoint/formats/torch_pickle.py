"""Reads what `torch.save` wrote as NumPy arrays, without torch and without running anything.

`torch.load(weights_only=True)` refuses a whole file for one foreign object, and real checkpoints
keep such things beside their weights. Here each of those becomes an `Opaque`, and is not imported.
"""

import math
import mmap
import struct
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeGuard

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from xgnn.checkpoint.contents import Refusal
from xgnn.files import pickled_numpy
from xgnn.files.pickled_numpy import PickledArray
from xgnn.files.unpickling import Stream, Unpickler

_FLOATS = {"Double": "float64", "Float": "float32", "Half": "float16", "BFloat16": "bfloat16"}
_INTEGERS = {"Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8"}
_COMPLEX = {"ComplexFloat": "complex64", "ComplexDouble": "complex128"}
_STORAGES = _FLOATS | _INTEGERS | _COMPLEX | {"Bool": "bool", "Untyped": "uint8"}
_DTYPES = {f"{kind}Storage": dtype for kind, dtype in _STORAGES.items()}
_DTYPES |= {name: name for name in ("uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2")}
Sizes = tuple[int, ...]
Storage = tuple[str, str, int]  # its key, its dtype, and where a view of it starts
_MOST_REPEATED = 1 << 26  # the elements of a tensor that is larger than its storage


class Entries(dict[Any, Any]):
    """A dict that keeps the attributes it was pickled with."""

    attributes: object = None

    def __setstate__(self, state: object) -> None:
        self.attributes = state


class Opaque(Entries):
    """Stands in for an object of any other class, or for what any other function returns."""

    name: ClassVar[str] = "an object"
    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *args: object, **kwargs: object) -> None: ...

    def __call__(self, *args: object) -> "Opaque":
        return Opaque()

    def append(self, item: object) -> None: ...

    extend = add = append


@dataclass(frozen=True, slots=True)
class Tensor:
    """A view of a storage. Equal ones are tied weights."""

    key: str
    dtype: str
    offset: int
    shape: Sizes
    strides: Sizes


def _tensor(storage: Storage, offset: int, shape: Sizes, strides: Sizes, *rest: object) -> Tensor:
    flags = rest[2] if len(rest) > 2 and isinstance(rest[2], dict) else {}
    if any(flags.values()):
        raise Refusal("it holds a lazily negated or conjugated tensor; save a clone of that")
    key, dtype, start = storage
    return Tensor(key, dtype, start + offset, tuple(shape), tuple(strides))


def _typed_tensor(
    storage: Storage, offset: int, shape: Sizes, strides: Sizes, *rest: str
) -> Tensor:
    return _tensor((storage[0], rest[2], 0), offset, shape, strides)


class TensorInNumpy:
    """A tensor that was saved as a NumPy array, which for bfloat16 is float32."""

    def __init__(self, values: PickledArray, dtype: object, *rest: object) -> None:
        self.array = values.array()
        if getattr(dtype, "name", None) == "torch.bfloat16":
            self.array = self.array.astype(ml_dtypes.bfloat16)


def is_tensor(value: object) -> TypeGuard[Tensor | TensorInNumpy]:
    return isinstance(value, Tensor | TensorInNumpy)


def is_lazy(value: object) -> bool:
    """Whether it is a parameter that has no shape yet."""
    return isinstance(value, Opaque) and value.name == "torch.nn.parameter.UninitializedParameter"


_STAND_INS: dict[str, Callable[..., object]] = {
    "collections.OrderedDict": lambda items=(): Entries(items),
    "torch._utils._rebuild_tensor": _tensor,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_tensor_v3": _typed_tensor,
    "torch._utils._rebuild_parameter": lambda data, *_: data,
    "torch._utils._rebuild_parameter_with_state": lambda data, *_: data,
    "torch._tensor._rebuild_from_type_v2": lambda rebuild, kind, args, state: rebuild(*args),
    # A tensor on XLA is saved as a copy on the CPU, which in older releases was NumPy's.
    "torch._utils._rebuild_device_tensor_from_cpu_tensor": lambda data, *_: data,
    "torch._utils._rebuild_device_tensor_from_numpy": TensorInNumpy,
    "torch._utils._rebuild_xla_tensor": TensorInNumpy,
    **pickled_numpy.STAND_INS,
}


class _Unpickler(Unpickler):
    deepest_tuple = 32

    def __init__(self, stream: Stream | mmap.mmap) -> None:
        super().__init__(stream, errors="replace", encoding="utf-8")
        self.item_sizes: dict[str, int] = {}

    def find_class(self, module: str, name: str) -> object:
        if module in ("torch", "torch.cuda", "torch.storage") and name in _DTYPES:
            return _DTYPES[name]
        if (qualified := f"{module}.{name}") in _STAND_INS:
            return lambda *args: _STAND_INS[qualified](*args)  # a pickle may set its attributes
        return type("Opaque", (Opaque,), {"name": qualified[:100]})

    def persistent_load(self, pid: Any) -> object:
        if pid[0] == "module":  # the oldest format keeps a class's source beside it
            return pid[1]
        _, dtype, key, _device, _length, *view = pid
        if not isinstance(dtype, str):
            raise Refusal(f"it holds a {dtype.name}, which NumPy has no dtype for")
        self.item_sizes[key] = np.dtype(dtype).itemsize
        return key, dtype, view[0][1] if view and view[0] else 0


class TorchFile:
    """A file of `torch.save`. In `root`, each tensor is a `Tensor`, whose values `array` reads."""

    def __init__(self, path: Path) -> None:
        self._storages: dict[str, bytes | memoryview] = {}
        self._arrays: dict[Tensor, NDArray[Any]] = {}
        self._path = path
        with path.open("rb") as file:
            self._content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self.root = self._read_zip() if self._content[:2] == b"PK" else self._read_oldest()

    def _read_zip(self) -> Any:
        self._archive = archive = zipfile.ZipFile(self._path)
        names = archive.namelist()
        outermost = min((name for name in names if name.endswith("/data.pkl")), key=len)
        self._folder = outermost.removesuffix("data.pkl")
        if f"{self._folder}constants.pkl" in names:
            raise Refusal(
                "it is a TorchScript program. If you trust it, save its weights with\n  "
                f"torch.save(torch.jit.load({str(self._path)!r}).state_dict(), 'weights.pt')"
            )
        if f"{self._folder}byteorder" in names and self._member("byteorder") != b"little":
            raise Refusal("it was saved on a big-endian machine; load and save it with torch here")
        return _Unpickler(Stream(self._member("data.pkl"))).load()

    def _member(self, name: str) -> bytes:
        member = self._archive.getinfo(self._folder + name)
        with self._archive.open(member) as file:
            if member.CRC == 0:  # torch was told to compute none
                file._expected_crc = None  # type: ignore[attr-defined]
            return file.read()

    def _storage(self, name: str) -> bytes | memoryview:
        """A storage's bytes. torch does not compress them, so a view of the file avoids a copy."""
        member = self._archive.getinfo(self._folder + name)
        if member.compress_type != zipfile.ZIP_STORED:
            return self._member(name)
        self._archive.open(member).close()  # checks its header, which ends with two lengths
        lengths = struct.unpack_from("<HH", self._content, member.header_offset + 26)
        start = member.header_offset + 30 + sum(lengths)
        view = memoryview(self._content)[start : start + member.file_size]
        if len(view) != member.file_size or (member.CRC and zlib.crc32(view) != member.CRC):
            raise Refusal(f"it is damaged: {name} does not match its checksum")
        return view

    def _read_oldest(self) -> Any:
        """The format before torch 1.6: five pickles, and then each storage after its length."""
        content = self._content
        unpicklers = [_Unpickler(content) for _ in range(5)]
        _magic, _version, _system, root, keys = (unpickler.load() for unpickler in unpicklers)
        start = content.tell()
        for key in keys:
            length = int.from_bytes(content[start : start + 8], "little")
            end = start + 8 + length * unpicklers[3].item_sizes[key]
            if end > len(content):
                raise Refusal(f"it is truncated: it has {len(content):,} bytes of at least {end:,}")
            self._storages[key], start = memoryview(content)[start + 8 : end], end
        return root

    def array(self, tensor: Tensor | TensorInNumpy) -> NDArray[Any]:
        if isinstance(tensor, TensorInNumpy):
            return np.asarray(tensor.array)
        if tensor not in self._arrays:
            if tensor.key not in self._storages:
                self._storages[tensor.key] = self._storage(f"data/{tensor.key}")
            storage, dtype = self._storages[tensor.key], np.dtype(tensor.dtype)
            count = math.prod(tensor.shape)
            if dtype.hasobject or count > max(len(storage) // dtype.itemsize, _MOST_REPEATED):
                raise Refusal(f"it declares a tensor {list(tensor.shape)} in {len(storage)} bytes")
            # NumPy checks that the view stays inside its buffer.
            offset, *strides = (n * dtype.itemsize for n in (tensor.offset, *tensor.strides))
            view = (storage, offset, strides) if count else ()
            self._arrays[tensor] = np.ndarray(tensor.shape, dtype, *view)
        return self._arrays[tensor]
