"""Sentences and spans, tag schemes, word splitting and file formats."""
