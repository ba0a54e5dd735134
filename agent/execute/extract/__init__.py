"""The `extract` tool: a model fills in typed fields for each file or row, and code checks it."""
