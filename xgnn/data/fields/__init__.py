"""A graph's fields: their values, types, names and kinds, as readers and loaders share them."""
