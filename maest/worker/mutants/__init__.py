"""Makes mutants, puts them in place, and runs a suite on them."""
