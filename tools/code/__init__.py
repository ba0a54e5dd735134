"""The structure of code and prose: `outline`, `refs`, and the `section` column."""
