"""Plans, DVC's graph, and running its stages."""
