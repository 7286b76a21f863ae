"""What is particular to the language of the code under test."""
