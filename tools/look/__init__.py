"""What is learnt of a folder before any plan asks for it."""
