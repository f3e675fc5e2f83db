"""The examples of a workspace: their sources, the batches added since, and their splits."""
