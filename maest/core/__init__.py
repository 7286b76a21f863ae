"""What agents and workers both need. Standard library only, and relative imports only."""
