"""One module per command, named after it. Each has a function `command` and imports heavy libraries inside it."""
