"""Seeing through spelling tricks and across scripts, for word lists and for models."""

SPELLINGS = "spellings.json"
"""The file of a model folder that holds its `Unmasker`."""
