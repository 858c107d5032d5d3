"""Objective-C and blocks, as additions to the lowering of C or of C++."""
