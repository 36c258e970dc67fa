"""Calibrates a network and writes its model bundle."""
