"""Standard data sets, and their downloads."""
