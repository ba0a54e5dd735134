"""`log`, `blame`, `diff`, and any reading tool at a revision.

`objects`, `renames` and `queries` run in a child process that can read only the repository.
"""
