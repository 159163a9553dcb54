"""Prints the memory bandwidth and the device's name: `python -m benchmarks.bandwidth DEVICE`."""

import json
import sys
from collections.abc import Callable
from time import perf_counter

import torch


def main(device: str) -> None:
    """The better of a read and a copy, of arrays far larger than any cache, in bytes per second."""
    on_gpu = device == "cuda"
    source = torch.ones(2**28 if on_gpu else 2**27, device=device)
    target = torch.zeros_like(source)
    finish = torch.cuda.synchronize if on_gpu else torch.cpu.synchronize

    def seconds(call: Callable[[], object]) -> float:
        finish()
        start = perf_counter()
        call()
        finish()
        return perf_counter() - start

    passes = [(source.nbytes, source.sum), (2 * source.nbytes, lambda: target.copy_(source))]
    best = max(size / seconds(call) for size, call in passes for _ in range(5))
    print(json.dumps([best, torch.cuda.get_device_name() if on_gpu else None]))


if __name__ == "__main__":
    main(sys.argv[1])
