"""C: reads a program with libclang, and builds a driver that can call its functions."""
