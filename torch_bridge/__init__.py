"""The primitives as torch custom ops."""
