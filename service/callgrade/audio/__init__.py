"""Audio formats, decoders and signal measurements."""
