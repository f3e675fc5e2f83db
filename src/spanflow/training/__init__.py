"""The training loop, batching and checkpoints."""
