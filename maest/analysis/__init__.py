"""Static testing: reads the code, and runs none of it."""
