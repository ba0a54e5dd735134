"""Token counts without a tokenizer, which would differ by model and need a download."""


def estimate(text: str) -> int:
    """On the high side for prose and code. Each character beyond ASCII is about a token."""
    extra_bytes = 0 if text.isascii() else len(text.encode(errors="replace")) - len(text)
    return int(len(text) / 3.3 + extra_bytes / 2) + 1
