"""A plan or a run as text, Mermaid, SVG or one HTML file. None of it needs a browser."""
