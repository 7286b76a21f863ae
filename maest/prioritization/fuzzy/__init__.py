"""Mamdani rule bases: their file, inference in batches, and a GA on their weights."""
