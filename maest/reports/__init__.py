"""Shows a report to people and programs."""
