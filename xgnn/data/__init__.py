"""Graph data sets as NumPy arrays, for either framework."""

from .citation import planetoid
from .container import Data
from .karate import karate_club

__all__ = ["Data", "karate_club", "planetoid"]
