"""Applies the effects of devices, codecs and networks to audio."""
