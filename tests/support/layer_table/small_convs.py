"""Further convolutions whose message is a weighted copy of the source."""
