"""Device code as tokens, wherever it is kept: no SDK is needed, and no `#if` hides anything."""
