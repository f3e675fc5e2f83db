"""Prefect flows. They run the stages of dvc.yaml and restate none of them."""
