"""Carries a torch model to JAX: `tracing` writes it down as a program, and `running` runs that.

Only `tracing` imports torch. docs/from-torch.md is the manual, and docs/design.md has the parts.
"""
