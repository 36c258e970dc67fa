"""Reads labels and feedback as people and their tools save them."""
