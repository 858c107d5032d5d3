"""The OpenCL C versions that a piece is built as."""

import re
from collections.abc import Callable, Iterator

from memshift.core.kernel_model import KernelOptions
from memshift.transforms.device.builds.c_hosts import c_builds
from memshift.transforms.device.builds.model import ANY, DEFAULT, Build, has_new_names
from memshift.transforms.device.builds.other_hosts import other_builds
from memshift.transforms.device.builds.scripts import script_builds
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import handles_of, holders_of, loaders_of, other_loaders_of
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece

_EVERY_VERSION = (DEFAULT, "CL2.0", "CL3.0")
_OPEN_OPTION = re.compile(rb'-cl-std=(?:CL)?["%{]')
_OWN_KERNEL = re.compile(rb"""\w\.o?cl["']|kernel\s+void""")
_ANY_KERNEL = re.compile(rb"""(?:%s|[}"'*])\.o?cl["']""")


def cl_versions(
    corpus: Corpus, piece: Piece, options: Callable[[str], KernelOptions]
) -> tuple[str, ...]:
    """The oldest first. Empty if they are unknown."""
    if options(piece.path).cl_std:
        versions = {options(path).cl_std for path in holders_of(corpus, piece)} - {None}
    else:
        own, possible = _builds(corpus, piece)
        versions = {version for build in (*own, *possible) for version in build.versions}
        versions |= {ANY} if None in versions and corpus.derived(_computes_version) else set()
        # Builds that only might take the piece do not show that it is meant for both.
        if ANY not in versions and not _straddle(own):
            return () if None in versions or _straddle([*own, *possible]) else _sorted(versions)
    is_open = ANY in versions or None in versions
    return _sorted({*versions, *_EVERY_VERSION * is_open} - {ANY})


def cl_options(corpus: Corpus, piece: Piece) -> list[bytes]:
    """What each of its builds writes out."""
    own, possible = _builds(corpus, piece)
    return [build.options for build in own or possible]


def _sorted(versions: set[str | None]) -> tuple[str, ...]:
    return tuple(sorted(filter(None, versions)))


def _straddle(builds: list[Build]) -> bool:
    return len({has_new_names(v) for build in builds for v in build.versions if v}) > 1


def _builds(corpus: Corpus, piece: Piece) -> tuple[list[Build], list[Build]]:
    """Those that are seen to take it, and the others that could."""
    every = corpus.derived(_at_run_time)
    loaders = loaders_of(corpus, piece)
    loaders |= set() if piece.parts else other_loaders_of(corpus, piece)
    own = [build for build in every if build.path in loaders]
    others = [build for build in every if build.path not in loaders]
    # A loader that builds nothing hands the text to some other file.
    if own and loaders - {piece.path} <= {build.path for build in own}:
        others = [build for build in others if _is_helper(corpus, build, loaders)]
    others += [Build(path, frozenset({None})) for path in _strangers(corpus, piece, every)]
    return [*own, *([] if piece.parts else script_builds(corpus, piece))], others


def _strangers(corpus: Corpus, piece: Piece, builds: list[Build]) -> Iterator[str]:
    """The files that use it and reach none of the project's builds, as with an SDK's helper."""
    building = {build.path for build in builds}
    builders = [corpus.tree[path].words for path in building if path in corpus.tree]
    functions = {build.function for build in builds} - {b"main"}
    if loaders_of(corpus, piece) <= building:
        return
    handles = handles_of(corpus, piece)
    users = {h.piece.path for h in handles if h.parent.text == b"(" and routine_of(h)}
    if not piece.parts:
        users |= {path for path in loaders_of(corpus, piece) if b"main" in corpus.tree[path].words}
    for path in users - building:
        own = {each.name.text for each in outline_of(corpus.file(path)).functions}
        is_called = b"main" not in own and any(own & words for words in builders)
        if not is_called and corpus.tree[path].words.isdisjoint(functions):
            yield path


def _computes_version(corpus: Corpus) -> bool:
    """Whether some string starts the option, and leaves its value to the build or the run."""
    hosts = corpus.matching(_OPEN_OPTION)
    return any(_OPEN_OPTION.search(h.text.data, *span) for h in hosts for span in h.text.strings)


def _at_run_time(corpus: Corpus) -> list[Build]:
    return [*c_builds(corpus), *other_builds(corpus)]


def _is_helper(corpus: Corpus, build: Build, loaders: set[str]) -> bool:
    """Whether it builds what other files hand it, or files whose names it works out."""
    texts = corpus.tree.texts
    if build.path in texts:
        data = b"\n".join(texts[path].data for path in corpus.tree.included_by(build.path))
    else:
        data = corpus.other_hosts[build.path]
    is_called = any(build.function in texts[path].words for path in loaders & texts.keys())
    takes_any = _ANY_KERNEL.search(data) or not _OWN_KERNEL.search(data)
    return (is_called and build.function != b"main") or bool(takes_any)
