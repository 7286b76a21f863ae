"""What `maest.test`, `maest.run` and `maest.record` do. The commands call the same."""
