from collections.abc import Sequence

from numpy import ndarray

def run(
    kernel: str, inputs: list[ndarray | None], outputs: list[ndarray], options: Sequence[float], /
) -> None: ...
