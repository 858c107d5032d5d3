"""Declarations of a C struct in other languages, and what Python does with its objects."""
