"""The random numbers of the functions that prepare data on the host."""

import sys

import numpy as np

from xgnn.core.options import check_count


def generator(seed: int | None) -> np.random.Generator:
    """With no seed, it follows `torch.manual_seed` if torch is imported, and is otherwise fresh."""
    if seed is not None:
        check_count("seed", seed)
    elif (torch := sys.modules.get("torch")) is not None:
        seed = int(torch.randint(2**63 - 1, (), device="cpu"))
    return np.random.default_rng(seed)
