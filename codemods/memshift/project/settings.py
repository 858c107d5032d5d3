"""The command line and `memshift.toml` merged: what is asked of each struct and allocation."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from memshift.core.errors import MemshiftError
from memshift.core.kernel_model import KernelOptions
from memshift.core.model import Placement
from memshift.project.array_requests import ArrayRequest, parse_requests
from memshift.project.config import CONFIG_NAME, Config, Layer, PathTable, errors_in
from memshift.project.field_requests import field_requests
from memshift.project.function_rules import DeclaredRoles, FunctionRule
from memshift.project.kernel_settings import check_kernel_keys, check_target
from memshift.project.options import Options
from memshift.project.patterns import path_matcher
from memshift.project.placement import choose_placement

__all__ = ["ArrayRequest", "MirrorOptions", "Settings", "StructOptions", "merge_settings"]

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class StructOptions:
    placement: Placement
    break_abi: bool
    wanted_by_all: bool
    """`--all-arrays` covers it."""
    keep: bool
    """The configuration says to leave it alone."""
    inline: bool = False
    shifted: bool = False


@dataclass(frozen=True)
class MirrorOptions:
    """What the configuration says about one struct's declarations in other languages."""

    mirrors: tuple[str, ...] = ()
    not_mirrors: tuple[str, ...] = ()
    waived: tuple[str, ...] = ()

    def names(self, path: str, name: str) -> bool:
        return f"{path}:{name}" in self.mirrors

    def rules_out(self, path: str, name: str) -> bool:
        is_listed = path in self.not_mirrors or f"{path}:{name}" in self.not_mirrors
        return is_listed and not self.names(path, name)

    def waives(self, path: str) -> bool:
        return path_matcher(self.waived)(path)


def _usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Settings:
    arrays: tuple[ArrayRequest, ...] = ()
    fields: tuple[str, ...] = ()
    reaching: tuple[str, ...] = ()
    jobs: int = field(default_factory=_usable_cpus)
    cache: bool = True
    build: str | None = None
    test: str | None = None
    leaks: bool | None = None
    round_buffers: bool = False
    show_instructions: str | None = None
    command_line: PathTable = field(default_factory=PathTable)
    config: Config = field(default_factory=Config)

    @property
    def all_arrays(self) -> bool:
        """On anywhere."""
        tables = (*self.config.paths.values(), *self.config.structs.values())
        return any(layer.all_arrays for layer in (self.command_line, self.config, *tables))

    @property
    def shifts(self) -> bool:
        """The shifted layout is chosen anywhere."""
        tables = (*self.config.paths.values(), *self.config.structs.values())
        return any(layer.layout == "shifted" for layer in (self.command_line, self.config, *tables))

    @property
    def malloc(self) -> bool:
        """Some allocations are asked for, in any way."""
        return self.moves_sites or self.names_data

    @property
    def moves_sites(self) -> bool:
        """`--malloc` is on anywhere."""
        layers = (self.command_line, self.config, *self.config.paths.values())
        return any(layer.malloc for layer in layers)

    @property
    def names_data(self) -> bool:
        return bool(self.fields or self.reaching)

    @property
    def names_types(self) -> bool:
        layers = (self.command_line, self.config, *self.config.paths.values())
        return any(layer.malloc_types for layer in layers)

    def names_types_in(self, path: str) -> bool:
        layers = (self.command_line, *self._path_tables(path), self.config)
        return bool(_first(layer.malloc_types for layer in layers))

    def moves_all_in(self, path: str) -> bool:
        """`--malloc` is on there, and not narrowed."""
        return self.for_allocation(path, "", ()) is not None

    @property
    def host_rules(self) -> bool:
        return bool(self.arrays or self.all_arrays or self.malloc or self.round_buffers)

    @property
    def kernel_rules(self) -> bool:
        """A rule for device code is on anywhere."""
        layers = (self.command_line, self.config, *self.config.paths.values())
        return any(layer.fences or layer.pack_local for layer in layers)

    @property
    def functions(self) -> Mapping[str, FunctionRule]:
        return self.config.functions

    @property
    def roles(self) -> DeclaredRoles:
        return DeclaredRoles(self.config.allocators, self.config.deallocators)

    def excludes(self, path: str) -> bool:
        return path_matcher(self.config.exclude)(path)

    def for_struct(self, path: str, names: Collection[str]) -> StructOptions:
        """The options of the struct defined in `path`, whose tag and typedefs are `names`."""
        own = [table for name, table in reversed(self.config.structs.items()) if name in names]
        layers = [self.command_line, *own, *self._path_tables(path), self.config]
        keep = self.excludes(path) or bool(_first(layer.keep for layer in layers))
        return StructOptions(
            placement=_placement(layers),
            break_abi=bool(_first(layer.break_abi for layer in layers)),
            wanted_by_all=not keep and bool(_first(layer.all_arrays for layer in layers)),
            keep=keep,
            inline=_first(layer.layout for layer in layers) == "inline",
            shifted=_first(layer.layout for layer in layers) == "shifted",
        )

    def for_mirrors(self, names: Collection[str]) -> MirrorOptions:
        own = [table for name, table in self.config.structs.items() if name in names]
        return MirrorOptions(
            tuple(entry.removeprefix("./") for table in own for entry in table.mirrors),
            tuple(entry.removeprefix("./") for table in own for entry in table.not_mirrors),
            (*self.config.waive_mirrors, *(path for table in own for path in table.waive_mirrors)),
        )

    def for_allocation(
        self, path: str, function: str, element_types: Collection[str]
    ) -> Placement | None:
        """Where an allocation should go, or None if it is not asked for."""
        tables = self._path_tables(path)
        layers = [self.command_line, *tables, self.config]
        if self.excludes(path) or _first(layer.keep for layer in layers):
            return None
        # `--malloc` turns the rule on for the project, and a path's table may still opt out.
        if not _first(layer.malloc for layer in (*tables, self.command_line, self.config)):
            return None
        globs = _first(layer.malloc_functions for layer in layers)
        if globs and not any(fnmatchcase(function, glob) for glob in globs):
            return None
        types = _first(layer.malloc_types for layer in layers)
        if types and set(map(_bare_type, types)).isdisjoint(map(_bare_type, element_types)):
            return None
        return _placement(layers)

    def for_path(self, path: str) -> Placement:
        """The placement in a file, where no struct has one of its own."""
        return self.for_struct(path, ()).placement

    def for_kernels(self, path: str) -> KernelOptions:
        """What is asked of the device code in a file."""
        tables = self._path_tables(path)
        return _kernel_options(self.command_line, tables, self.config, self.excludes(path))

    def _path_tables(self, path: str) -> list[PathTable]:
        """The tables that cover a path, the last in the file first."""
        tables = reversed(self.config.paths.items())
        return [table for pattern, table in tables if path_matcher((pattern,))(path)]


def merge_settings(options: Options, config: Config) -> Settings:
    if options.jobs is not None and options.jobs < 1:
        raise MemshiftError(f"the number of jobs must be at least 1, not {options.jobs}")
    if options.layout not in (None, "separate", "inline", "shifted"):
        raise MemshiftError(
            f"the layout must be `separate`, `inline` or `shifted`, not `{options.layout}`"
        )
    command_line = PathTable(
        memory=options.memory,
        align=options.align,
        profile=options.profile,
        layout=options.layout,
        break_abi=options.break_abi or None,
        all_arrays=options.all_arrays or None,
        malloc=any((options.malloc, options.malloc_functions, options.malloc_types)) or None,
        malloc_functions=tuple(options.malloc_functions) or None,
        malloc_types=tuple(options.malloc_types) or None,
        fences=options.fences or options.respell or None,
        respell=options.respell or None,
        cl_std=options.cl_std,
        pack_local=options.pack_local or None,
        allow_unverified=options.allow_unverified or None,
    )
    check_kernel_keys(command_line)
    _check_placements(command_line, config)
    requests = (*parse_requests(config.named_arrays()), *parse_requests(options.arrays))
    return Settings(
        arrays=tuple({(request.struct, request.field): request for request in requests}.values()),
        fields=field_requests((*config.fields, *options.fields)),
        reaching=tuple(dict.fromkeys((*config.reaching, *options.reaching))),
        jobs=options.jobs or config.jobs or _usable_cpus(),
        cache=options.cache and config.cache,
        build=_first((options.build, config.build)) or None,
        test=_first((options.test, config.test)) or None,
        leaks=config.leaks if options.leaks is None else options.leaks,
        round_buffers=options.round_buffers or config.round_buffers,
        show_instructions=check_target(
            _first((options.show_instructions, config.show_instructions))
        ),
        command_line=command_line,
        config=config,
    )


def _check_placements(command_line: Layer, config: Config) -> None:
    """Choices that clash across layers should fail before any analysis."""
    _placement([command_line, config])
    for section, tables in (("paths", config.paths), ("structs", config.structs)):
        for name, table in tables.items():
            with errors_in(f'{CONFIG_NAME}: [{section}."{name}"]'):
                _placement([command_line, table, config])


def _first(values: Iterable[_Value | None]) -> _Value | None:
    return next((value for value in values if value is not None), None)


def _placement(layers: Sequence[Layer]) -> Placement:
    # `align` and `profile` are one choice: half of a weaker layer's profile would serve nobody.
    choosers = (layer for layer in layers if (layer.align, layer.profile) != (None, None))
    shape = next(choosers, Layer())
    return choose_placement(_first(layer.memory for layer in layers), shape.align, shape.profile)


def _bare_type(spelling: str) -> tuple[str, ...]:
    words = re.findall(r"\w+|\S", spelling)
    if {"float", "double"} & set(words):  # clang prints `float complex` as `_Complex float`
        words = sorted("_Complex" if word == "complex" else word for word in words)
    return tuple(w for w in words if w not in ("const", "volatile", "struct", "union", "enum"))


def _kernel_options(
    command_line: PathTable, tables: Sequence[PathTable], top: PathTable, excluded: bool
) -> KernelOptions:
    def first(key: str, *layers: PathTable) -> Any:
        values = (getattr(layer, key) for layer in layers or (command_line, *tables, top))
        return next((value for value in values if value is not None), None)

    keep = excluded or bool(first("keep"))
    # An option turns its rule on for the project, and a path's table may still opt out.
    return KernelOptions(
        fences=not keep and bool(first("fences", *tables, command_line, top)),
        pack_local=not keep and bool(first("pack_local", *tables, command_line, top)),
        respell=bool(first("respell")),
        cl_std=first("cl_std"),
        allow_unverified=bool(first("allow_unverified")),
        flags=first("kernel_flags") or (),
        keep=keep,
    )
