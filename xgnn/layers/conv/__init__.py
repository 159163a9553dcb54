"""The convolutions. `xgnn.layers` exports them."""
