"""The array rule: a trailing array becomes a pointer to an aligned payload."""
