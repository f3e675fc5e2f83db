"""Subword alignment, the encoder, heads, decoders, saving and loading."""
