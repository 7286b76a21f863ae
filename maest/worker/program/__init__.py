"""Finds, instruments, imports and describes the code under test."""
