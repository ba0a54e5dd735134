"""The tools that list files and read their lines."""
