"""Keeps the code under test from harming anything, and notices when it tries."""
