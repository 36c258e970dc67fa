"""Labelled clips, splits and datasets."""
