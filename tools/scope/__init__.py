"""From a tool's `path` argument to the sources that it stands for."""
