"""One thin module per DVC stage: read inputs, call below, write outputs."""
