"""libclang to facts. The only code that imports clang."""
