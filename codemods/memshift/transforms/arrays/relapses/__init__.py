"""Code that was written after a conversion, and treats the struct as if it held its array."""
