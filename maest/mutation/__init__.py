"""Decides which tests run on each mutant, and what their results mean."""
