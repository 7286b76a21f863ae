"""Starts workers, decides what they may see, and ends them."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent.parent
