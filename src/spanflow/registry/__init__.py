"""MLflow runs, the served model and promotion."""
