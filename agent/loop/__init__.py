"""One question, from its first model call to its answer."""
