"""What a model keeps of its training text, so that new text can be compared with it: hashes and moments."""
