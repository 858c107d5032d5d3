"""Facts in, changes out."""
