"""Which of the project's text has been read, and reading what a change rests on."""
