"""The linked program, where its pointers go, and what is done with them there."""
