"""Seeing through spelling tricks and across scripts, for word lists and for models."""
