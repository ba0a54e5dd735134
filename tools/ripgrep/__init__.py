"""Running ripgrep, and using it to find which files are worth reading."""
