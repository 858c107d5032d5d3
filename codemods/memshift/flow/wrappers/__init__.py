"""Read a function's role from its body."""
