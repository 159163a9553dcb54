"""`xgnn train`."""
