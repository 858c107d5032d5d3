"""Configuration, the compile database, and which files are ours."""
