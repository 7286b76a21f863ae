"""Makes cases, and keeps those that reach something new."""
