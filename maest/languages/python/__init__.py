"""Finds Python targets, drives their workers, and writes their tests."""
