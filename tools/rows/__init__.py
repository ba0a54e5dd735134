"""The tools that work on the rows of earlier results, and read no file."""
