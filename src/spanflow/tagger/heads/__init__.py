"""Heads: torch modules that learn, and their numpy readouts that predict."""
