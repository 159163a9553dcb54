"""A graph's fields: their values, types, names and kinds, as readers and loaders share them."""

from xgnn.data.fields.values import as_numpy as as_numpy
