"""`--malloc`: the malloc family moves to the runtime."""
