"""Writes a torch model down as a program, by running it on tensors that have only sizes."""
