"""The `search` tool: passages ranked for plain words."""
