"""Random numbers for the operators that take a `key`."""

from xgnn.core.arrays import Array, ArrayT
from xgnn.core.namespace import Namespace


def uniform(xp: Namespace, like: ArrayT, key: object) -> ArrayT:
    """float32 on [0, 1), from a `Random` part, a JAX key, or a torch generator or None."""
    drawn: ArrayT = key.uniform(like) if hasattr(key, "uniform") else xp.uniform(like, key)
    return drawn


def entropy_from(xp: Namespace, like: Array, key: object) -> Array:
    """A seed for NumPy: four integers, each of the 24 bits that a uniform float32 holds."""
    return xp.cast(uniform(xp, xp.full(like, (4,), 0, "float32"), key) * 2**24, "int32")
