"""Runs beside the code under test, in its interpreter. Standard library only."""
