"""Decodes any supported input into audio on the call's clock."""
