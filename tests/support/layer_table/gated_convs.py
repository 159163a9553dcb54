"""Further convolutions with relations, gates or attention."""
