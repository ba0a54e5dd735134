"""What dagrep adds to an HTTP server: the page, its file viewer and the guard.

`server` adds them to a LangGraph server, and `standalone` to one of its own.
"""
