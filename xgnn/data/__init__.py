"""Graph data sets as NumPy arrays, for either framework."""

from xgnn.record import Data

from .citation import planetoid
from .karate import karate_club

__all__ = ["Data", "karate_club", "planetoid"]
