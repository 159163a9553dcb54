"""Rewrites a traced program: finds its padding, its capacities and its messages."""
