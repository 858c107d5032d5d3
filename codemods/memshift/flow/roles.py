"""What it means for a function to allocate, free or fill a block, and which of libc's do."""

from dataclasses import dataclass

from memshift.ir.ops import Call, Store


@dataclass(frozen=True)
class Allocator:
    size: tuple[int, ...]
    """The arguments whose product is the size. With none, it copies a string."""
    zeroes: bool = False
    fill: int | None = None
    """It fills the block with this byte, which is not zero."""
    resizes: int | None = None
    alignment: int | None = None
    stores: int | None = None
    """The block comes back through this argument."""
    copies: int | None = None
    """It fills the block from this argument."""
    slack: int = 0
    """It may add this much to the size."""
    minimum: int = 0
    """It may raise the size to this."""
    drops: bool = False
    """A resize that fails frees the old block."""
    ignores_zero: bool = False
    """Given a size of 0, it returns before it has allocated or freed anything."""
    inner: tuple[Call, ...] = ()
    """For a wrapper: the allocations that it passes on, at every depth."""
    fills: tuple[Call | Store, ...] = ()
    """Its calls and stores that fill the block."""
    terminates: bool = False
    """It puts a zero byte behind the size that it was asked for."""
    clears_from: int | None = None
    """A resize zeroes what lies behind the old size, which is this argument."""
    prefixed: tuple[tuple[Call, int | None], ...] = ()
    """It keeps a prefix, in the blocks of these calls. Each has the argument that is its size,
    or None if that has been given headroom already."""
    keeps: bool = False
    """It remembers the block, so the block may not move."""
    observes: bool = False
    """It does more with the size than pass it on."""
    unvouched: bool = False
    """Not all of that is done by a declared allocator."""
    counts: bool = False
    """The size goes into a field or a global."""
    declared: bool = False
    """The configuration vouches for it, and its body is not our concern."""

    @property
    def shape(self) -> tuple[object, ...]:
        """Functions of one shape can stand behind one pointer."""
        failures = self.drops, self.ignores_zero and self.resizes is not None
        extras = self.terminates, self.clears_from
        return self.size, self.resizes, self.copies, self.fill, self.stores, failures, extras

    def takes(self, call: Call) -> bool:
        places = (*self.size, self.resizes or 0, self.copies or 0, self.stores or 0)
        return max(places) < len(call.arguments)


@dataclass(frozen=True)
class Wipe:
    """A block is overwritten before it is freed."""

    length: int
    """The argument that says how much of it."""
    byte: int


@dataclass(frozen=True)
class Deallocator:
    argument: int
    always: bool = True
    inner: tuple[Call, ...] = ()
    """For a wrapper: the calls of `free` itself."""
    declared: bool = False
    size: int | None = None
    wipe: Wipe | None = None
    prefixed: bool = False
    """It frees a block that starts some way before its argument."""


@dataclass(frozen=True)
class ByteOperation:
    """`memset` or one of its kin, or a function that does nothing but call one."""

    name: str
    objects: tuple[int, ...]
    length: int
    byte: int | None = None
    """The argument that `memset` fills with. None means zero."""
    skips_null: bool = False
    test: str = ""
    """A wrapper of `memcmp` returns how the result compares with 0: `==` or `!=`."""


LIBRARY_ALLOCATORS = {
    "malloc": Allocator((0,)),
    "calloc": Allocator((0, 1), zeroes=True),
    "realloc": Allocator((1,), resizes=0),
    "reallocarray": Allocator((1, 2), resizes=0),
    "aligned_alloc": Allocator((1,), alignment=0),
    "memalign": Allocator((1,), alignment=0),
    "posix_memalign": Allocator((2,), alignment=1, stores=0),
    "strdup": Allocator(()),
    "strndup": Allocator(()),
    "memshift_object_malloc": Allocator((1,)),
    "memshift_object_calloc": Allocator((1, 2), zeroes=True),
    "memshift_object_realloc": Allocator((2,), resizes=1),
    "memshift_object_reallocarray": Allocator((2, 3), resizes=1),
}
LIBRARY_FREES = {"free": 0, "memshift_free": 0, "memshift_object_free": 1}
"""Each with the argument that it frees."""
LIBRARY_BYTE_OPERATIONS = {
    "memset": ByteOperation("memset", (0,), 2, byte=1),
    "bzero": ByteOperation("memset", (0,), 1),
    "explicit_bzero": ByteOperation("explicit_bzero", (0,), 1),
    "memcpy": ByteOperation("memmove", (0, 1), 2),
    "memmove": ByteOperation("memmove", (0, 1), 2),
    "memcmp": ByteOperation("memcmp", (0, 1), 2),
}


def callee_name(call: Call) -> str:
    return call.callee.name if call.callee else call.pointer_name


def libc_name(name: str) -> str:
    """What a function of our runtime stands in for; any other name as it is."""
    for heap in ("aligned_", "usm_", "placed_", "shifted_", ""):
        prefix = "memshift_" + heap
        if name.removeprefix(prefix) in LIBRARY_ALLOCATORS:
            return name.removeprefix(prefix)
    return name
