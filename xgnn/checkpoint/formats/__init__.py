"""One module for each file format, loaded when that format is met."""
