"""Child processes for work that may hang or crash, and the Landlock wall around them."""
