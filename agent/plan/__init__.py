"""The plan language: reading it, checking it and drawing it. Nothing here runs a tool."""
