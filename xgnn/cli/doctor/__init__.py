"""`xgnn doctor`."""
