"""Rule-based word groups."""
