"""Reads users' files. docs/reading.md has the rules."""
