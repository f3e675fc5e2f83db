"""A model as a folder that transformers loads without spanflow."""
