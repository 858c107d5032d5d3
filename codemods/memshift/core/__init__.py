"""Values that every layer shares: diagnostics, edits, changes, sites and errors."""
