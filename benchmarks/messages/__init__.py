"""Layers with a message on each edge, beside PyG and `jax.ops`: `python -m benchmarks.messages`."""
