"""Runs given cases on the uninstrumented code and says what happened."""
