"""From changes to files: merge, verify, write, journal and vendor."""
