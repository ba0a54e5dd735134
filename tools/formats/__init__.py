"""What kind of file a source is, and its text and tables."""
