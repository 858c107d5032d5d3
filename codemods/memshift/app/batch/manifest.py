"""The manifest: which repositories, and what to do with each."""

import argparse
import os
import re
import shlex
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec

from memshift.app.batch.git import answer
from memshift.core.errors import MemshiftError
from memshift.core.paths import slashed
from memshift.core.suggest import suggest
from memshift.project.config import Config, errors_in
from memshift.project.options import Options
from memshift.project.rule_flags import add_rules, options_from
from memshift.project.settings import merge_settings

_FORMAT_VERSION = 1
_DEFAULT_SECONDS = 1800
_MOST_SECONDS = 7 * 24 * 3600
_NAME = re.compile(r"\w[\w.+-]{0,99}")
# As git reads them: a scheme, or scp's `host:path`.
_URL = re.compile(r"[^/]+:")
_Table = TypeVar("_Table", bound=msgspec.Struct)


class Steps(msgspec.Struct, frozen=True, kw_only=True):
    """What may stand in `[defaults]` too. None leaves the choice to the next level."""

    rules: str | tuple[str, ...] | None = None
    configure: str | None = None
    build: str | None = None
    test: str | None = None
    leaks: bool | None = None
    database: str | None = None
    vendor: str | None = None
    branch: str | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=_MOST_SECONDS)] | None = None


class _Entry(Steps, frozen=True, kw_only=True):
    source: Annotated[str, msgspec.Meta(min_length=1)]
    name: str | None = None
    revision: str | None = None


class _Manifest(msgspec.Struct, frozen=True):
    version: int = _FORMAT_VERSION
    defaults: dict[str, Any] = {}
    repository: list[dict[str, Any]] = []


@dataclass(frozen=True, kw_only=True)
class Repository:
    name: str
    source: str
    """An absolute path, or a URL."""
    revision: str | None
    options: Options
    configure: str | None
    branch: str | None
    timeout: float

    @property
    def is_local(self) -> bool:
        return os.path.isabs(self.source)


def read_manifest(path: Path, given: Steps, rules: Options | None) -> list[Repository]:
    """A repository's own settings win over those `given`, and those over `[defaults]`."""
    if given.timeout is not None and not 0 < given.timeout <= _MOST_SECONDS:
        raise MemshiftError(f"the time limit must be above 0 and at most {_MOST_SECONDS:,} seconds")
    with errors_in(str(path)):
        manifest = _convert(_document(path), _Manifest)
        with errors_in("[defaults]"):
            defaults = _convert(manifest.defaults, Steps)
            default_rules = _rules(defaults.rules or ())
        if not manifest.repository:
            raise MemshiftError(
                "it lists no repository: add a [[repository]] table with a `source`"
            )
        repositories: dict[str, Repository] = {}
        for number, table in enumerate(manifest.repository, 1):
            with errors_in(f"[[repository]] number {number}"):
                entry = _convert(table, _Entry)
                chosen = (rules or default_rules) if entry.rules is None else _rules(entry.rules)
                repository = _repository(entry, (entry, given, defaults), chosen, path.parent)
                # Names become file names, and some file systems ignore case.
                if repositories.setdefault(repository.name.lower(), repository) is not repository:
                    raise MemshiftError(f"the name `{repository.name}` is taken: give it a `name`")
    for branch in {each.branch for each in repositories.values() if each.branch}:
        _check_branch(branch)
    return list(repositories.values())


def _document(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise MemshiftError(f"cannot read the manifest: {error.strerror}") from error
    except ValueError as error:
        raise MemshiftError(f"not valid TOML in UTF-8: {error}") from error
    version = document.get("version")
    if isinstance(version, int) and version != _FORMAT_VERSION:
        raise MemshiftError(f"this memshift reads version {_FORMAT_VERSION}, not {version}")
    if isinstance(document.get("repository"), dict):
        raise MemshiftError("write [[repository]], with two brackets, above each repository")
    return document


def _convert(table: dict[str, Any], schema: type[_Table]) -> _Table:
    keys = schema.__struct_fields__
    for key, value in table.items():
        if key not in keys:
            hint = suggest(key, keys) or f" The keys are {', '.join(sorted(keys))}."
            raise MemshiftError(f"unknown key `{key}`.{hint}")
        if isinstance(value, str) and "\0" in value:
            raise MemshiftError(f"`{key}` holds a NUL character")
    try:
        return msgspec.convert(table, schema)
    except msgspec.ValidationError as error:
        raise MemshiftError(str(error).replace(" | null", "").replace("$.", "")) from error


class _RuleParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise MemshiftError(f"`rules`: {message}")


def _rules(rules: str | tuple[str, ...]) -> Options:
    parser = _RuleParser(add_help=False, allow_abbrev=False)
    add_rules(parser)
    try:
        words = shlex.split(rules) if isinstance(rules, str) else rules
    except ValueError as error:
        parser.error(str(error))
    return options_from(parser.parse_args(words))


def _repository(entry: _Entry, layers: tuple[Steps, ...], rules: Options, base: Path) -> Repository:
    def chosen(key: str) -> Any:
        return next((v for layer in layers if (v := getattr(layer, key)) is not None), None)

    source = entry.source
    if source.startswith("file://"):
        source = url2pathname(urlsplit(source).path)
    if os.path.isabs(source) or not _URL.match(source):
        source = os.path.realpath(base / os.path.expanduser(source))
    last = re.split("[/:]", slashed(source).rstrip("/").removesuffix("/.git"))[-1].removesuffix(
        ".git"
    )
    name = entry.name or re.sub(r"[^\w.+-]+", "-", last).strip(".+-")[:100]
    if not _NAME.fullmatch(name):
        raise MemshiftError(
            f"`{name}` cannot name a file: give a `name` of letters, digits, `_.+-`"
        )
    if (entry.revision or "").startswith("-"):
        raise MemshiftError(f"`{entry.revision}` is no revision")
    texts: dict[str, Any] = {k: chosen(k) or None for k in ("build", "test", "database", "vendor")}
    options = replace(rules, leaks=chosen("leaks"), **texts)
    merge_settings(options, Config())
    if options.leaks and not options.test:
        raise MemshiftError("`leaks` needs `test`, to run the program that might leak")
    return Repository(
        name=name,
        source=source,
        revision=entry.revision or None,
        options=options,
        configure=chosen("configure") or None,
        branch=chosen("branch") or None,
        timeout=chosen("timeout") or _DEFAULT_SECONDS,
    )


def _check_branch(name: str) -> None:
    if name[0] == "-" or answer(Path(), "check-ref-format", f"refs/heads/{name}") is None:
        raise MemshiftError(f"git takes no branch named `{name}`")
