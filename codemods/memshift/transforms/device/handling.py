"""What a host does to a kernel's text on its way to the compiler, which new lines must survive."""

import re
from collections.abc import Iterator

from memshift.transforms.device.buffers import readers_of
from memshift.transforms.device.builds.cuda import gpu_build
from memshift.transforms.device.builds.scripts import scripts_of
from memshift.transforms.device.changes import Blocked, where
from memshift.transforms.device.constants import value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import file_names, loaders_of, other_loaders_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.tokens import Token, texts

_FORMAT = re.compile(rb"%(?:\(\w+\))?[\d.l]*[dsufgi]\b|%%|\{\{")
_OPEN_END = re.compile(rb"""[;}] *["']\s*[+,;)]|#define [^"'\\\n]*\w["']""")
_JOINS = re.compile(
    rb"""\b(?:sed|awk) (?!.*\\n).*(?:"&|/"/|\\")|\btr +-d.*\\n|(?i:file) *\( *STRINGS"""
    rb"""|(?i:replace)\W{1,3}["']\\n["'][, ]+["'] ?["']|["'] ?["']\.join\(.*(?:strip|split)"""
)
_SOME_FILE = re.compile(rb"[%*)}]\.c[lu]\b")
_SEARCH = rb"""(?:[Rr]eplace|find|strstr|\.sub)\w*\([^;"'\n]*["'][^"'\n]*\b%b\b"""
_SCRIPT_SEARCH = rb"""(?:\b(?:sed|perl)\b.*\bs[/|@,](?:\\[b<])?|(?i:replace) +")%b\b"""
_KERNEL_FILES = (".cl", ".clh", ".ocl", ".cu", ".cuh")


def require_intact(corpus: Corpus, place: Token, lines: bytes) -> None:
    piece = place.piece
    is_format = b"%" in lines and _FORMAT.search(piece.text.code)
    if is_format and gpu_build(corpus, piece).at_run_time:
        message = "the host seems to use this text as a format, which would garble inline PTX"
        raise Blocked(place, "kernel-fragment", message, "Edit it by hand.")
    if piece.parts:
        return
    if culprit := next(_line_losers(corpus, piece, lines.count(b"\n")), None):
        message = f"lines or their breaks are dropped at {culprit}, so no macro can go in"
        raise Blocked(place, "kernel-fragment", message, "Have them kept.")


def _line_losers(corpus: Corpus, piece: Piece, added: int) -> Iterator[str]:
    """A directive that the file has already shows that its line breaks are kept."""
    count = piece.text.data.count(b"\n")
    for reader in readers_of(corpus, piece):
        words = set(texts(reader.body))
        appended = {t.spelling for t in reader.body if t.previous.text != b"("}
        joins = b"getline" in words and appended.isdisjoint({b"'\\n'", b'"\\n"', b"endl"})
        limits = (value_of(corpus, [t]) for t in reader.body if t.previous.text == b"<")
        has_limit = not words.isdisjoint({b"getline", b"fgets"}) and any(
            limit and count <= limit <= count + added + 2 for limit in limits
        )
        if has_limit or (joins and not piece.text.directives):
            yield where(reader.name)
    if piece.text.directives:
        return
    for path, text in (_embedders(corpus, piece) | _hosts(corpus, piece)).items():
        yield from [path] * bool(_JOINS.search(text))


def _embedders(corpus: Corpus, piece: Piece) -> dict[str, bytes]:
    """The scripts that may handle its file."""
    names = file_names(corpus, piece)
    return {
        script.path: script.text
        for script in corpus.derived(scripts_of)
        if names.search(script.text)
        or (script.governs(piece.path) and _SOME_FILE.search(script.text))
    }


def require_unsought(corpus: Corpus, call: Token) -> None:
    """A host that patches its kernel's text finds the place by its spelling."""
    search = re.compile(_SEARCH % re.escape(call.text))
    script_search = re.compile(_SCRIPT_SEARCH % re.escape(call.text))
    hosts = ((path, data, search) for path, data in _hosts(corpus, call.piece).items())
    scripts = ((path, data, script_search) for path, data in _embedders(corpus, call.piece).items())
    for path, data, pattern in (*hosts, *scripts):
        if pattern.search(data):
            message = f"{path} looks for `{call.label}` in a text, and would no longer find it"
            raise Blocked(call, "kernel-fragment", message, "Change both by hand.")


def _hosts(corpus: Corpus, piece: Piece) -> dict[str, bytes]:
    others = other_loaders_of(corpus, piece) | (corpus.other_hosts.keys() & {piece.path})
    found = {path: corpus.other_hosts[path] for path in sorted(others)}
    in_c = (path for path in sorted(loaders_of(corpus, piece)) if path in corpus.tree)
    return found | {path: corpus.tree[path].data for path in in_c}


def may_follow_open_line(corpus: Corpus, piece: Piece) -> bool:
    """Whether a host could put text before the file that does not end its line."""
    hosts = _hosts(corpus, piece).values()
    files = corpus.tree.texts.items()
    others = (t.data for path, t in files if path.endswith(_KERNEL_FILES) and path != piece.path)
    return bool(hosts) and (
        any(map(_OPEN_END.search, hosts)) or not all(data.endswith(b"\n") for data in others)
    )
