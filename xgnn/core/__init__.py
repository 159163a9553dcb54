"""What everything else stands on: the array protocol, `Graph`, `Data` and the primitives."""
