"""Starts workers, decides what they may see, and ends them."""
