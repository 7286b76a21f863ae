"""The oracles' experiments. Each takes a case, and says what it holds against the code."""
