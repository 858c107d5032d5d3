"""Whether this run has changed a file of the user's, which its exit status must not deny."""

from threading import Event

has_written = Event()
