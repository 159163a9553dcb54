"""The layers on dense adjacency matrices."""
