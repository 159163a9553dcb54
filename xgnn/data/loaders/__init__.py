"""Batches of whole graphs, and samples of a large one. docs/loaders.md has the rules."""
