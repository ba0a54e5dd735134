"""What every tool takes and gives: arguments, references, rows, their origins, and notes."""
