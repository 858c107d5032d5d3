"""What must hold before a call is changed at all, and before it takes a newer name."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from memshift.core.kernel_model import KernelOptions
from memshift.project.fence_rules import Successor
from memshift.transforms.device.builds.cuda import gpu_build
from memshift.transforms.device.builds.model import has_new_names
from memshift.transforms.device.builds.opencl import cl_versions
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.handling import require_unsought
from memshift.transforms.device.outline import outline_of
from memshift.transforms.fences.flags import UNKNOWN, possible_flags
from memshift.transforms.fences.guards import version_guard
from memshift.transforms.fences.layout import includes
from memshift.transforms.fences.ordering import takes_no_order
from memshift.transforms.fences.sites import Site, SiteFinder
from memshift.transforms.fences.spelling import Spelling

_BY_HAND = "Leave it, or change it by hand."
_SCOPES_SINCE = 60
_NV_ATOMICS_SINCE = (12, 8)
_OWN_NAMESPACE = re.compile(rb"namespace\s+(?:\w+\s*::\s*)*cuda\b")


class Conditions:
    def __init__(self, finder: SiteFinder, options: Callable[[str], KernelOptions]) -> None:
        self._finder = finder
        self._options = options
        self.cl_versions = cache(lambda piece: cl_versions(finder.corpus, piece, options))
        self._gpu_build = cache(lambda piece: gpu_build(finder.corpus, piece))

    def require_builtin(self, site: Site) -> None:
        name = site.entry.name
        if own := self._finder.own_definition(name, site.piece):
            message = f"the project defines `{name}` itself, so its calls stay"
            raise Blocked(own, "own-fence", message, "Update the definition, if that is wanted.")
        if not site.opener and not site.ptx:
            message = f"`{name}` is named here, but called somewhere else"
            remedy = "Write out the call, with its arguments, in a function-like macro."
            raise Blocked(site.name, "fence-not-called", message, remedy)

    def require_whole_kernel(self, site: Site) -> None:
        if site.piece.language not in ("c", "c++"):
            require_unsought(self._finder.corpus, site.name)
        if not site.piece.parts or self._options(site.piece.path).allow_unverified:
            return
        if not site.routine or site.piece.is_assembled:
            message = "this string is only part of a kernel, so no compiler can check a change"
            remedy = "If it ends up in a kernel as it stands, pass --allow-unverified."
            raise Blocked(site.name, "kernel-fragment", message, remedy)

    def allowed(self, site: Site, spelling: Spelling) -> Spelling:
        """With a guard, where only some builds have the new name."""
        if spelling.name and (own := self._finder.own_definition(spelling.name, site.piece)):
            message = f"the project defines `{spelling.name}` itself, so no call is given that name"
            raise Blocked(own, "own-fence", message, "Remove the definition, if it is a stopgap.")
        if site.is_atomic and takes_no_order(site) and spelling.name.endswith("_system"):
            self._require_system_atomic(site, spelling.name)
        if not (successor := spelling.successor):
            return spelling
        self._require_compiler(site, successor)
        self._require_no_fallback(site, spelling.name)
        if successor.gated:
            guards = self._version_guard(site)
            if site.rule.kind == "fence":
                self._require_flags(site)
            return replace(spelling, preambles=guards)
        return self._past_own_namespace(site, spelling) if successor.header else spelling

    def _past_own_namespace(self, site: Site, spelling: Spelling) -> Spelling:
        pieces = self._finder.corpus.visible(site.piece)
        if not any(_OWN_NAMESPACE.search(piece.text.code) for piece in pieces):
            return spelling
        rooted = (s._replace(text=s.text.replace(b"cuda::", b"::cuda::")) for s in spelling.splices)
        return replace(spelling, splices=tuple(rooted))

    def _require_system_atomic(self, site: Site, name: str) -> None:
        build = self._gpu_build(site.piece)
        self._require_gpu(site, f"`{name}`", _SCOPES_SINCE)
        if site.entry.stem.endswith(("Inc", "Dec")) and build.by_hipcc:
            raise Blocked(site.name, "gpu-build", f"HIP lacks `{name}`", _BY_HAND)

    def _require_gpu(self, site: Site, name: str, architecture: int) -> None:
        oldest = self._gpu_build(site.piece).oldest
        if oldest and oldest < architecture:
            message = f"the build names sm_{oldest}, and {name} needs a newer GPU"
            remedy = f"Build for sm_{architecture} and later only."
            raise Blocked(site.name, "gpu-build", message, remedy)

    def _require_compiler(self, site: Site, successor: Successor) -> None:
        if successor.name.startswith("__scoped_") and self._gpu_build(site.piece).by_gcc:
            message = "the build seems to use gcc, which lacks the `__scoped_` atomics"
            raise Blocked(site.name, "gpu-build", message, _BY_HAND)
        if not successor.vendor:
            return
        build, name = self._gpu_build(site.piece), f"`{successor.header or successor.name}`"
        is_nvidia = successor.vendor == "nvidia"
        if successor.header and build.at_run_time and not includes(site.piece, successor.header):
            message = f"this code may be compiled at run time, where {name} is not found"
            raise Blocked(site.name, "gpu-build", message, "Leave it, or include that yourself.")
        if build.by_hipcc if is_nvidia else build.by_nvcc:
            message = f"the build also names the other vendor's compiler, which lacks {name}"
            raise Blocked(site.name, "gpu-build", message, _BY_HAND)
        is_old = build.toolkit and build.toolkit < _NV_ATOMICS_SINCE
        if (build.by_clang or is_old) and successor.name.startswith("__nv_"):
            message = f"the build names clang or a CUDA before 12.8, which lacks {name}"
            raise Blocked(site.name, "gpu-build", message, _BY_HAND)
        if is_nvidia:
            self._require_gpu(site, name, successor.architecture)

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

    def _version_guard(self, site: Site) -> tuple[bytes, ...]:
        versions = self.cl_versions(site.piece)
        if versions and has_new_names(versions[0]):
            return ()
        if versions and has_new_names(versions[-1]) and site.rule.kind == "fence":
            self._require_own_guard(site)
            return (version_guard(versions),)
        if versions:
            message = "the new names need OpenCL C 2.0, and a build of this kernel is OpenCL C 1.x"
            raise Blocked(site.name, "cl-version", message, "Build it with -cl-std=CL2.0 first.")
        message = "the new names need OpenCL C 2.0, and the host's build options do not show it"
        remedy = (
            "If every build passes -cl-std=CL2.0 or later, say so with --cl-std. With "
            "--cl-std any, fences are updated behind a guard that keeps 1.x working."
        )
        raise Blocked(site.name, "cl-version", message, remedy)

    def _require_own_guard(self, site: Site) -> None:
        """A guard at the top of the site's piece has to come before each use of the call."""
        piece, routine = site.piece, site.routine
        if not routine:
            message = "this is only part of a kernel, so it has no place for a version guard"
            raise Blocked(site.name, "kernel-fragment", message, "Edit it by hand.")
        # In a macro's argument, a line that starts with `#define` defines a macro of the host.
        line = piece.source[: piece.file_offset(routine.name.start)].rpartition(b"\n")[2]
        if not (piece.parts and routine.is_macro and line.lstrip().startswith(b"#")):
            return
        for other in self._finder.corpus.matching(re.compile(re.escape(routine.name.text))):
            outline = outline_of(other)
            if other.parts and routine.name.text in outline.named.keys() - outline.routines.keys():
                message = f"another string uses `{routine.name.label}`, and would lack the guard"
                raise Blocked(site.name, "kernel-fragment", message, "Edit it by hand.")

    def _require_flags(self, site: Site) -> None:
        values = possible_flags(self._finder.corpus, site.argument(site.rule.flags_argument))
        if any(not value - {UNKNOWN} for value in values):
            verb = "can be" if frozenset() in values else "cannot be shown not to be"
            message = f"its flags {verb} 0, which is undefined in the new form"
            remedy = "Name the address spaces, or remove a fence that has none."
            raise Blocked(site.name, "fence-flags", message, remedy)
