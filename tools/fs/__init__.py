"""The sandbox: which files may be read, and the one safe way to open them."""
