"""Finding an encoder, splitting words into its pieces, and running it."""
