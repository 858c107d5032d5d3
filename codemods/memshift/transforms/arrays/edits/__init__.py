"""The edits of one struct's change."""
