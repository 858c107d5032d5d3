"""What a build file says that it installs."""

from typing import NamedTuple


class Install(NamedTuple):
    pattern: str
    """A path from the root, or a glob."""
    build_file: str
    command: int = 0
    """Its number among the file's, in CMake and Meson."""
    text: str = ""
    """The variable in automake, and the recipe's line in make."""
