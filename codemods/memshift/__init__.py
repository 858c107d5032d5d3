"""Make old C ready to share memory with a GPU."""
