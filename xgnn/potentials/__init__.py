"""Forces, stress and molecular dynamics from a model of the energy, in either framework."""

import importlib
from typing import TYPE_CHECKING

from xgnn.potentials.prediction import Prediction, predict
from xgnn.potentials.references import fit_reference

if TYPE_CHECKING:
    from xgnn.potentials.calculator import Calculator

__all__ = ["Calculator", "Prediction", "fit_reference", "predict"]
Prediction.__module__ = __name__  # as pickles name it


def __getattr__(name: str) -> object:
    if name == "Calculator":  # only that needs ASE
        return importlib.import_module("xgnn.potentials.calculator").Calculator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
