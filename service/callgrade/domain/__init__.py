"""Schemas and pure rules. Nothing here performs I/O or runs a model."""
