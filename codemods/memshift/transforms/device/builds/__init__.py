"""How the project compiles its device code: versions, architectures, macros and options."""
