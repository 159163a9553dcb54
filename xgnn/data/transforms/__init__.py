"""The transforms that `xgnn.transforms` exports. docs/transforms.md has the rules."""
