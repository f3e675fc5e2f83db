"""Metrics, error analysis and statistics."""
