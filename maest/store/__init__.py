"""What maest keeps on disk."""
