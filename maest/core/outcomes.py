"""The outcomes of a test that make a run fail."""

FAILURES = ("failed", "error")
