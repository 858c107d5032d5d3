"""Places in the project's text. Offsets count bytes."""

from msgspec import Struct

Span = tuple[int, int]


class Site(Struct, frozen=True, order=True, gc=False):
    """A token. In a macro's body, `path` and `offset` give the macro's use, else the token."""

    path: str
    offset: int
    spelled_path: str
    spelled_offset: int

    @classmethod
    def at(cls, path: str, offset: int) -> "Site":
        return cls(path, offset, path, offset)

    @property
    def in_macro(self) -> bool:
        return self.offset != self.spelled_offset or self.path != self.spelled_path
