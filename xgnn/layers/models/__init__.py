"""Whole networks and their blocks. `xgnn.layers` exports them."""
