"""Where pickles of earlier releases look for `Data`."""

from xgnn.record import Data as Data
