"""Byte edits, merging, include requests, patches and all-or-nothing writes."""
