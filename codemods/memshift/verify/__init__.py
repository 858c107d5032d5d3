"""Compile, build and test a copy of the project before anything is written."""
