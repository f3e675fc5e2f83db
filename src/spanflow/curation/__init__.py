"""What to do about the data: label errors, the texts to label next, and drift."""
