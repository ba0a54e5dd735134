"""Compiles a question into a plan and runs it, on plain asyncio and langchain-core."""
