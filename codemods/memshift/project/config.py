"""The schema of `memshift.toml`, and reading it."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from memshift.core.errors import MemshiftError
from memshift.core.model import Layout, Memory
from memshift.core.suggest import suggest
from memshift.project.array_requests import parse_requests
from memshift.project.fence_rules import Assertion, CallRule
from memshift.project.field_requests import field_requests
from memshift.project.function_rules import AllocatorRule, DeallocatorRule, FunctionRule
from memshift.project.kernel_settings import check_kernel_keys
from memshift.project.name_globs import check_glob
from memshift.project.options import Alignment
from memshift.project.patterns import path_matcher
from memshift.project.placement import choose_placement

CONFIG_NAME = "memshift.toml"
_FORMAT_VERSION = 1
_Table = TypeVar("_Table", bound=msgspec.Struct)


class Layer(msgspec.Struct, frozen=True):
    """The options that may stand at every level. None leaves the choice to the next one."""

    memory: Memory | None = None
    align: Alignment | None = None
    profile: str | None = None
    layout: Layout | None = None
    break_abi: bool | None = None
    all_arrays: bool | None = None
    keep: bool | None = None


class StructTable(Layer, frozen=True):
    array: str | None = None
    """`FIELD` or `FIELD=NEW`."""
    mirrors: tuple[str, ...] = ()
    """Each is `PATH:NAME`: a declaration in Python of this struct, whatever it is called."""
    not_mirrors: tuple[str, ...] = ()
    """Each is `PATH:NAME`, or `PATH` for all in a file."""
    waive_mirrors: tuple[str, ...] = ()
    """Patterns of files that the user will bring up to date."""


class PathTable(Layer, frozen=True):
    malloc: bool | None = None
    malloc_functions: tuple[str, ...] | None = None
    malloc_types: tuple[str, ...] | None = None
    fences: bool | None = None
    respell: bool | None = None
    cl_std: str | None = None
    pack_local: bool | None = None
    allow_unverified: bool | None = None
    kernel_flags: tuple[str, ...] | None = None


class Config(PathTable, frozen=True):
    version: int = _FORMAT_VERSION
    arrays: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()
    reaching: tuple[str, ...] = ()
    round_buffers: bool = False
    show_instructions: str | None = None
    database: str | None = None
    jobs: Annotated[int, msgspec.Meta(ge=1)] | None = None
    cache: bool = True
    build: str | None = None
    test: str | None = None
    leaks: bool | None = None
    public_headers: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    waive_mirrors: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    never_defined: tuple[str, ...] = ()
    paths: dict[str, PathTable] = {}
    structs: dict[str, StructTable] = {}
    functions: dict[str, FunctionRule] = {}
    allocators: dict[str, AllocatorRule] = {}
    deallocators: dict[str, DeallocatorRule] = {}
    kernels: dict[str, Assertion] = {}
    fence_calls: tuple[CallRule, ...] = ()

    def named_arrays(self) -> list[str]:
        tables = self.structs.items()
        return [*self.arrays, *(f"{name}.{t.array}" for name, t in tables if t.array is not None)]


_SECTIONS: dict[str, type[msgspec.Struct]] = {
    "paths": PathTable,
    "structs": StructTable,
    "functions": FunctionRule,
    "allocators": AllocatorRule,
    "deallocators": DeallocatorRule,
    "kernels": Assertion,
}


def read_config(root: Path) -> Config:
    path = root / CONFIG_NAME
    if not path.exists():
        return Config()
    with errors_in(str(path)):
        try:
            document = tomllib.loads(path.read_text("utf-8-sig"))
        except UnicodeDecodeError as error:
            raise MemshiftError("TOML must be saved as UTF-8") from error
        except tomllib.TOMLDecodeError as error:
            raise MemshiftError(f"not valid TOML: {error}") from error
        return _checked(document)


def _checked(document: dict[str, Any]) -> Config:
    version = document.get("version")
    if isinstance(version, int) and version != _FORMAT_VERSION:
        raise MemshiftError(f"this memshift reads version {_FORMAT_VERSION}, not {version}")
    # One table at a time first, because msgspec's errors leave a table's name out.
    for section, schema in _SECTIONS.items():
        tables = document.get(section, {})
        if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
            raise MemshiftError(f"`{section}` holds one table for each name: [{section}.NAME]")
        for name, table in tables.items():
            with errors_in(f'[{section}."{name}"]'):
                _convert(table, schema)
                if schema is FunctionRule:
                    check_glob(name)
    config = _convert(document, Config)
    parse_requests(config.named_arrays())
    field_requests(config.fields)
    for define in config.defines:
        if not re.match(r"(-D)?(?!\d)\w+(\(.*\))?(=|$)", define):
            raise MemshiftError(f"`defines` holds `{define}`: write NAME or NAME=VALUE")
    for name in config.never_defined:
        if not re.fullmatch(r"(?a)(?!\d)\w+", name):
            raise MemshiftError(f"`never_defined` holds `{name}`: write a macro's name")
    for patterns in (config.exclude, config.public_headers, *((key,) for key in config.paths)):
        path_matcher(patterns)
    path_matcher(config.waive_mirrors)
    for name, table in config.structs.items():
        with errors_in(f'[structs."{name}"]'):
            _check_mirrors(table)
    return config


def _check_mirrors(table: StructTable) -> None:
    path_matcher(table.waive_mirrors)
    for entry in table.mirrors:
        if not re.fullmatch(r".+:\w+", entry):
            raise MemshiftError(f"`mirrors` holds `{entry}`: write PATH:NAME")
        if entry in table.not_mirrors:
            raise MemshiftError(f"`{entry}` is in both `mirrors` and `not_mirrors`")


def _convert(table: dict[str, Any], schema: type[_Table]) -> _Table:
    for key in table:
        if key not in schema.__struct_fields__:
            raise MemshiftError(f"unknown key `{key}`.{_hint(key, schema)}")
    try:
        value = msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        problem = re.sub(r" \| null\b", "", problem[:1].lower() + problem[1:])
        raise MemshiftError(f"`{key}: {_CHOICES.get(key, problem)}") from error
    if isinstance(value, Layer):
        choose_placement(value.memory, value.align, value.profile)
    check_kernel_keys(value)
    return value


_CHOICES = {
    "memory`": 'expected "aligned" or "usm"',
    "scope`": 'expected "device" or "system"',
    "layout`": 'expected "separate", "inline" or "shifted"',
    "align`": 'expected a power of two without quotes, or "page"',
}


def _hint(key: str, schema: type[msgspec.Struct]) -> str:
    if key in Config.__struct_fields__ and key != "arrays":
        return " It belongs at the top level, above the first table."
    keys = schema.__struct_fields__
    return suggest(key, keys) or f" The keys are {', '.join(sorted(keys))}."


@contextmanager
def errors_in(place: str) -> Iterator[None]:
    try:
        yield
    except MemshiftError as error:
        raise MemshiftError(f"{place}: {error}") from error
