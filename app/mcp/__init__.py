"""The Model Context Protocol, both ways: `server` offers dagrep, and `client` uses other tools."""
