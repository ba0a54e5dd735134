"""The structure of code and prose: the `outline` tool, and the `section` column."""
