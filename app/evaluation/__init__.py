"""Comparing modes and models on a file of questions."""
