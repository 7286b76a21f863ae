"""Tests programs that are not Python: C through a driver, and any command by running it."""
