"""Runs an existing suite, and settles which failures are real."""
