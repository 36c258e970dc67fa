"""Synthesis, training and evaluation: the `train` extra."""
