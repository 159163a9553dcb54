"""The primitives as torch custom ops. Only `_bridge` and `numpy_arrays` work without torch."""
