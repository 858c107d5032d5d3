"""Results as text, JSON, SARIF and HTML."""
