"""Merges the testers' cases into a small suite."""
