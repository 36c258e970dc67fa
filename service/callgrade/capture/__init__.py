"""Parses packet captures into RTP streams, and decodes each as a receiver would."""
