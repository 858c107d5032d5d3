"""Source files as text: what can be known about them without a compiler."""
