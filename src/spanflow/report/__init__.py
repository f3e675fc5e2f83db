"""HTML, tables and plots."""
