"""Converts from and to other libraries' graphs."""
