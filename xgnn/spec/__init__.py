"""What a layer is declared with. docs/writing-layers.md shows how to write one."""

from xgnn.spec.layer import Layer
from xgnn.spec.parts import Buffer, Constant, Normal, Parameter, Random, Tied, Uniform, glorot

__all__ = [
    "Buffer",
    "Constant",
    "Layer",
    "Normal",
    "Parameter",
    "Random",
    "Tied",
    "Uniform",
    "glorot",
]
