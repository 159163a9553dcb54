from collections.abc import Sequence
from typing import Any

def run_on_cpu(
    kernel: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    options: Sequence[float],
    torch_threads: bool,
) -> None: ...
def run_on_cuda(
    kernel: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    options: Sequence[float],
    device: int,
    stream: int,
) -> None: ...
def find_torch_threads(library: str, /) -> None: ...
