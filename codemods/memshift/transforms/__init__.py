"""One folder a rule, and what rules share."""
