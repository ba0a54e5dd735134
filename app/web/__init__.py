"""What dagrep adds to an HTTP server."""
