"""Generates speech, noise, music and room impulse responses."""
