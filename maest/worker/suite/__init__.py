"""Runs an existing suite under the project's own pytest: collected once, run in forks."""
