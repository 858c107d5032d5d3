"""Data by the name that holds it: where a field's memory comes from, and moving all of that."""
