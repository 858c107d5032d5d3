"""`--fences`: newer spellings, and the scopes and merges that the user asserts."""
