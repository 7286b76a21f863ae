"""Decides what is tested when, and for how long."""
