"""The server of `dagrep serve`, which stands in for a LangGraph server."""
