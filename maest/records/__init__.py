"""Reads the reports of other test runners."""
