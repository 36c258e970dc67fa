"""Findings that come from the packets and the signalling of a capture."""
