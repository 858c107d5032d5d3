"""`check`: what the rules would change in some files, less what a baseline has accepted."""
