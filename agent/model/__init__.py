"""Choosing a chat model and calling it."""
