"""Detectors of findings, which receive every frame of a call."""
