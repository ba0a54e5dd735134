"""Writing an answer that can be checked."""
