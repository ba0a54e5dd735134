"""The `table` and `sql` tools."""
