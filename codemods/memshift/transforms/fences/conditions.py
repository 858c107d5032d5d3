"""What must hold before a call is changed at all, and before it takes a newer name."""

import re
from collections.abc import Callable

from memshift.core.kernel_model import KernelOptions
from memshift.transforms.device.changes import Blocked, require_room
from memshift.transforms.device.cl_version import BuildOptions, has_new_names
from memshift.transforms.device.piece import Piece
from memshift.transforms.fences.flags import UNKNOWN, possible_flags
from memshift.transforms.fences.sites import Site, SiteFinder
from memshift.transforms.fences.spelling import Spelling


class Conditions:
    def __init__(self, finder: SiteFinder, options: Callable[[str], KernelOptions]) -> None:
        self._finder = finder
        self._options = options
        self._build_options = BuildOptions(finder.corpus)
        self._versions: dict[Piece, str | None] = {}

    def cl_std(self, piece: Piece) -> str | None:
        """For a header, the oldest of those of the files that include it."""
        if piece not in self._versions:
            paths = (piece.path, *self._finder.corpus.includers(piece.path))
            stated = sorted(filter(None, (self._options(path).cl_std for path in paths)))
            if self._options(piece.path).cl_std:
                self._versions[piece] = stated[0]
            else:
                self._versions[piece] = self._build_options.version_for(piece)
        return self._versions[piece]

    def require_builtin(self, site: Site) -> None:
        name = site.entry.name
        if own := self._finder.own_definition(name, site.piece):
            message = f"the project defines `{name}` itself, so its calls stay"
            raise Blocked(own, "own-fence", message, "Update the definition, if that is wanted.")
        if not site.opener:
            message = f"`{name}` is named here, but called somewhere else"
            remedy = "Write out the call, with its arguments, in a function-like macro."
            raise Blocked(site.name, "fence-not-called", message, remedy)

    def require_whole_kernel(self, site: Site) -> None:
        if not site.piece.parts or self._options(site.piece.path).allow_unverified:
            return
        if not site.routine:
            message = "this string is only part of a kernel, so no compiler can check a change"
            remedy = "If it ends up in a kernel as it stands, pass --allow-unverified."
            raise Blocked(site.name, "kernel-fragment", message, remedy)
        require_room(site.name)

    def require_new_name(self, site: Site, spelling: Spelling) -> None:
        if spelling.name and (own := self._finder.own_definition(spelling.name, site.piece)):
            message = f"the project defines `{spelling.name}` itself, so no call is given that name"
            raise Blocked(own, "own-fence", message, "Remove the definition, if it is a stopgap.")
        if not spelling.successor:
            return
        self._require_no_fallback(site, spelling.name)
        if spelling.successor.gated:
            self._require_version(site)
            if site.rule.kind == "fence":
                self._require_flags(site)

    def _require_no_fallback(self, site: Site, new_name: str) -> None:
        piece, pattern = site.piece, site.entry.dialect.fallback
        new_word = new_name.rpartition("::")[2].encode().lstrip(b"_")
        for branch in piece.branches_at(site.name.start):
            tests = b" ".join(each.condition for each in (*branch.earlier, branch))
            if (pattern and re.search(pattern.encode(), tests)) or any(
                new_word in piece.text.code[other.start : other.end]
                for other in piece.alternatives(branch)
            ):
                message = f"this `#if` branch may be for compilers that lack `{new_name}`"
                remedy = "Remove the branch once they are no longer supported."
                raise Blocked(site.name, "fence-fallback", message, remedy)

    def _require_version(self, site: Site) -> None:
        version = self.cl_std(site.piece)
        if version is None:
            message = "the new names need OpenCL C 2.0, and the host's build options do not show it"
            remedy = "If every build passes -cl-std=CL2.0 or later, say so with --cl-std."
            raise Blocked(site.name, "cl-version", message, remedy)
        if not has_new_names(version):
            message = "the new names need OpenCL C 2.0, and this kernel is built as OpenCL C 1.x"
            raise Blocked(site.name, "cl-version", message, "Build it with -cl-std=CL2.0 first.")

    def _require_flags(self, site: Site) -> None:
        values = possible_flags(self._finder.corpus, site.argument(site.rule.flags_argument))
        if any(not value - {UNKNOWN} for value in values):
            verb = "can be" if frozenset() in values else "cannot be shown not to be"
            message = f"its flags {verb} 0, which is undefined in the new form"
            remedy = "Name the address spaces, or remove a fence that has none."
            raise Blocked(site.name, "fence-flags", message, remedy)
