"""Says what should have happened, and judges what did."""
