"""The tools, and the read-only sandbox that they run in. Nothing here knows of plans or models."""
