"""What a layer is declared with. docs/writing-layers.md shows how to write one."""

from xgnn.core.arrays import Array, Size
from xgnn.spec.layer import Layer, Parts
from xgnn.spec.parts import Buffer, Constant, Normal, Parameter, Random, Tied, Uniform, glorot

__all__ = [
    "Array",
    "Buffer",
    "Constant",
    "Layer",
    "Normal",
    "Parameter",
    "Parts",
    "Random",
    "Size",
    "Tied",
    "Uniform",
    "glorot",
]
