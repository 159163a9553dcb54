from collections.abc import Sequence
from typing import Any

from torch import Tensor

def run_on_cpu(
    kernel: str,
    inputs: list[Any],
    outputs: list[Any],
    options: Sequence[float],
    torch_threads: bool,
) -> None: ...
def run_on_cuda(
    kernel: str,
    inputs: list[Any],
    outputs: list[Any],
    options: Sequence[float],
    device: int,
    stream: int,
) -> None: ...
def first_if_ready(tensors: list[Tensor | None], /) -> Tensor | None: ...
def needs_gradient(tensors: list[Tensor | None], first: int, /) -> bool | None: ...
def find_torch_tensors(tensor_type: type[Tensor], parameter_type: type[Tensor], /) -> None: ...
def find_torch_threads(library: str, /) -> None: ...
