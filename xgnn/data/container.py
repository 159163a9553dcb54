"""Where pickles of earlier releases look for `Data`."""

from xgnn.core.record import Data as Data
