"""Decides which of a suite's tests run, and in what order."""
