"""Runs a program in JAX. Nothing here imports torch."""
