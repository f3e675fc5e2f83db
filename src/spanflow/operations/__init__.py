"""Schedules and batch tagging."""
