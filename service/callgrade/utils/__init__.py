"""Helpers that know nothing about calls or audio."""
