"""The question set, and the folders that it is about."""
