"""The one exception that users are meant to see."""


class MemshiftError(Exception):
    """Bad usage or input. The message names the cause, and nothing has been written."""
