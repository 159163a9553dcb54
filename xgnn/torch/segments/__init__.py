"""The implementation of `xgnn.torch.scatter`."""
