"""A tool, and one call of it: its limits, its stop, and the result that it collects."""
