"""The idioms that programs are made of, read from `idioms/`."""

import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path

import msgspec

# Each program takes one idiom from each of these. An idiom can need only what an earlier one gives.
AXES = (
    *("skeleton", "layout", "placement", "rename", "files", "noise"),
    *("element", "bound", "count", "padding", "naming", "field"),
    *("formula", "regions", "size_route", "result"),
    *("allocator", "configuration", "owner", "failure", "project"),
)
# What these say of an array holds for a declared one. A carved tail has idioms of its own.
_ARRAY_AXES = ("bound", "formula", "regions", "step", "hazard")
# The layouts that each kind of program draws from. The default kind goes by their weights.
KINDS = {
    "split": (),
    "shifted": ("layout.shifted", "layout.shifted_with_room", "layout.shifted_with_room"),
    "carved": ("layout.carved",),
}
# Each may use the ones before it. The library and the client stand outside the project.
LAYERS = ("library", "memory", "object", "main", "client")


class Idiom(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    axis: str
    name: str
    weight: int = 1
    hazard: bool = False
    needs: frozenset[str] = frozenset()
    avoids: frozenset[str] = frozenset()
    gives: frozenset[str] = frozenset()
    words: dict[str, str] = {}
    call: str = ""
    members: str = ""
    """Added to the struct."""
    library: str = ""
    memory: str = ""
    object: str = ""
    main: str = ""
    client: str = ""
    config: tuple[str, ...] = ()
    arrays: tuple[str, ...] = ()
    options: dict[str, str | int] = {}
    alignment: int = 128

    def __reduce__(self):
        """A worker process gets its own catalog's idiom, so that identity still compares."""
        return idiom, (self.label,)

    @property
    def label(self):
        return f"{self.axis}.{self.name}"

    @property
    def tags(self):
        return self.gives | {"configured"} if self.config else self.gives

    def suits(self, tags):
        is_declared = self.axis in _ARRAY_AXES and "carved" not in self.needs
        avoids = self.avoids | {"carved"} if is_declared else self.avoids
        return self.needs <= tags and not avoids & tags


@cache
def idioms():
    """By axis and name. The first of an axis is its simplest."""
    found = defaultdict(dict)
    for path in sorted(Path(__file__).with_name("idioms").glob("*.toml")):
        for axis, tables in tomllib.loads(path.read_text()).items():
            for name, table in tables.items():
                implied = {"axis": axis, "name": name, "hazard": axis == "hazard"}
                found[axis][name] = msgspec.convert(implied | table, Idiom)
    return dict(found)


def idiom(label):
    axis, _, name = label.partition(".")
    return idioms()[axis][name]


def simplest(axis):
    return next(iter(idioms()[axis].values()))
