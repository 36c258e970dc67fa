"""Turns chunks of audio into a verdict."""
