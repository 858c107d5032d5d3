"""C++ to the same facts as C."""
