"""Objects that are placed so that their array is aligned: `--layout shifted`, and carved tails."""
