"""The primitives as JAX primitives, lowered to XLA FFI custom calls."""
