"""The outcomes of a test that make a run fail."""

FAILURES = ("failed", "error")


def has_failed(outcome: str) -> bool | None:
    """None for a skipped test, which did not run."""
    return None if outcome == "skipped" else outcome in FAILURES
