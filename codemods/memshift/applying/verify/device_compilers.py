"""The compilers that can take a piece of device code, and their commands."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from glob import glob
from typing import Literal

from memshift.applying.verify import nvrtc
from memshift.core.errors import MemshiftError
from memshift.core.model import Unit
from memshift.core.resources import RULES_DIR
from memshift.transforms.device.builds.cuda import GpuBuild, gpu_build
from memshift.transforms.device.builds.model import has_optional_features
from memshift.transforms.device.changes import KernelEdit
from memshift.transforms.device.corpus import Corpus

_AMD_GPU = "gfx90a"
_NVIDIA_GPU = 80
_CLANG_GPUS = (35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)
_CLANG_FLAGS = ("-ferror-limit=0", "-fno-spell-checking", "-Qunused-arguments")
_NO_SDK = ("--cuda-device-only", "-nogpuinc", "-nogpulib")
_NVCC_FLAGS = ("-x", "cu", "-ptx", "-rdc=true", "-w", "-Xcudafe", "--error_limit=100000")
_ROCM_LIBRARIES = (
    "/opt/rocm/amdgcn/bitcode",
    "/usr/lib/*/amdgcn/bitcode",
    "/usr/lib/llvm-*/lib/clang/*/amdgcn/bitcode",
)


@dataclass(frozen=True)
class Compiler:
    name: str
    """For messages."""
    command: tuple[str, ...]
    """It writes assembly, and lacks only the input and the output."""
    kind: Literal["clang", "nvcc", "nvrtc"] = "clang"
    """Whose options it takes."""
    hides_sdk: bool = False
    """Our prelude stands in for the SDK, whose own headers must not be found."""
    caveat: str = ""
    """What its instructions do not show."""


class Compilers:
    @cached_property
    def _clang(self) -> str | None:
        if named := os.environ.get("MEMSHIFT_CLANG"):
            if found := shutil.which(named):
                return os.path.abspath(found)
            raise MemshiftError(f"MEMSHIFT_CLANG names `{named}`, which was not found")
        names = (*(f"clang-{version}" for version in range(30, 18, -1)), "clang")
        older = (f"clang-{version}" for version in range(18, 13, -1))
        return next(map(os.path.abspath, filter(None, map(shutil.which, (*names, *older)))), None)

    def for_check(self, corpus: Corpus, edit: KernelEdit, unit: Unit | None) -> list[Compiler]:
        """Every compiler that has a say."""
        language = _language(edit)
        if language == "opencl":
            return list(self._each_version(edit))
        if language == "cuda":
            return list(self._nvidia(edit, gpu_build(corpus, edit.piece)))
        if language == "hip":
            gpus = dict.fromkeys((gpu_build(corpus, edit.piece).amd_gpu or _AMD_GPU, _AMD_GPU))
            return [compiler for gpu in gpus for compiler in self._offload(edit, "hip", gpu)]
        if edit.machine != "host":
            return list(self._freestanding(language, _AMD_GPU))
        own = shutil.which(unit.arguments[0] if unit else "cc")
        plain = [Compiler(os.path.basename(own), (own, "-x", language, "-S"))] if own else []
        return list(self._with_clang("the host", "-x", language, "-fsyntax-only")) or plain

    def for_target(self, edit: KernelEdit, target: str) -> list[Compiler]:
        """Those that can show instructions, the best first."""
        language = _language(edit)
        is_amd, is_nvidia = target.startswith("gfx"), target.startswith("sm_")
        if language in ("c", "c++"):
            return list(self._freestanding(language, target))
        if language == "opencl" and is_amd and (libraries := _rocm_libraries()):
            flags = (*_target_flags(target), f"--rocm-device-lib-path={libraries}")
            return list(self._opencl(_newest(edit), *flags))
        if language == "opencl":
            lack = "rocm-device-libs is missing" if is_amd else "the driver supplies them"
            caveat = f"OpenCL's builtins stay calls, since {lack}"
            flags = (*_target_flags(target), "-nogpulib")
            return list(self._opencl(_newest(edit), *flags, caveat=caveat))
        if is_nvidia:
            return [*self._nvcc(target), *self._offload(edit, "cuda", target)]
        return list(self._offload(edit, "hip", target)) if is_amd else []

    def _with_clang(
        self, machine: str, *flags: str, hides_sdk: bool = False, caveat: str = ""
    ) -> Iterator[Compiler]:
        if self._clang:
            name = f"{os.path.basename(self._clang)} for {machine}"
            command = (self._clang, *_CLANG_FLAGS, "-S", *flags)
            yield Compiler(name, command, hides_sdk=hides_sdk, caveat=caveat)

    def _each_version(self, edit: KernelEdit) -> Iterator[Compiler]:
        flags = ("--target=spir64", "-emit-llvm")
        for version in edit.cl_versions or [_newest(edit)]:
            yield from self._opencl(version, *flags)
            if has_optional_features(version):
                # For SPIR, clang's header turns the wide scopes on whatever the options say.
                bare = ("--target=nvptx64", "-emit-llvm", "-Xclang", "-cl-ext=-all")
                yield from self._opencl(version, *bare)

    def _nvidia(self, edit: KernelEdit, build: GpuBuild) -> Iterator[Compiler]:
        """Each for the build's oldest GPU, or the nearest that it knows."""
        oldest = build.oldest or _NVIDIA_GPU
        yield from self._offload(edit, "cuda", f"sm_{nvrtc.nearest(_CLANG_GPUS, oldest)}")
        if build.at_run_time and (library := nvrtc.find_library()):
            yield Compiler(
                "NVRTC", (sys.executable, "-I", nvrtc.__file__, library, str(oldest)), "nvrtc"
            )
        elif not build.at_run_time or edit.needs_sdk:
            by_default = build.by_nvcc and not build.oldest
            gpu = nvrtc.nearest(self._nvcc_gpus or [oldest], oldest)
            flags = [f"-std=c++{build.standard}"] if build.standard else []
            yield from self._nvcc(None if by_default else f"sm_{gpu}", *flags)

    @cached_property
    def _nvcc_gpus(self) -> list[int]:
        if not (nvcc := shutil.which("nvcc")):
            return []
        listed = subprocess.run([nvcc, "--list-gpu-arch"], capture_output=True, check=False)
        return list(map(int, re.findall(rb"compute_(\d+)", listed.stdout)))

    def _opencl(self, version: str, *flags: str, caveat: str = "") -> Iterator[Compiler]:
        language = "clcpp" if "++" in version else "cl"
        flags = ("-x", language, f"-cl-std={version}", *flags)
        return self._with_clang(f"OpenCL {version}", *flags, caveat=caveat)

    def _offload(self, edit: KernelEdit, language: str, gpu: str) -> Iterator[Compiler]:
        if edit.needs_sdk:
            return iter(())
        flags = ["-x", language, f"--offload-arch={gpu}", *_NO_SDK, "-std=c++17"]
        flags += ["-include", str(RULES_DIR / "device_prelude.h")]
        if language == "hip":
            return self._with_clang(gpu, *flags, "-D__HIP_PLATFORM_AMD__", hides_sdk=True)
        # With no toolkit to go by, clang would write a PTX older than the GPU.
        flags += [f"--cuda-path={os.devnull}", "--cuda-feature=+ptx78", "-D__CUDACC__"]
        caveat = "without nvcc, the scopes of atomics do not show"
        return self._with_clang(gpu, *flags, hides_sdk=True, caveat=caveat)

    def _freestanding(self, language: str, target: str) -> Iterator[Compiler]:
        flags = ("-x", language, *_target_flags(target), "-nogpulib", "-nostdlibinc")
        return self._with_clang(target, *flags, "-ffreestanding")

    def _nvcc(self, gpu: str | None, *flags: str) -> Iterator[Compiler]:
        if nvcc := shutil.which("nvcc"):
            arch = [f"-arch={gpu}"] if gpu else []
            command = (os.path.abspath(nvcc), *_NVCC_FLAGS, *flags, *arch)
            yield Compiler(f"nvcc for {gpu or 'its default GPU'}", command, "nvcc")


def _newest(edit: KernelEdit) -> str:
    return max(edit.cl_versions, default="CL2.0")


def wanted_for(edit: KernelEdit) -> str:
    """What to install, where nothing can compile it."""
    if _language(edit) == "cuda":
        return "nvcc" if edit.needs_sdk else "clang or nvcc"
    return "clang"


def _language(edit: KernelEdit) -> str:
    """The calls decide where the file's name leaves it open, or both vendors could take it."""
    language = edit.piece.language
    if language == "cuda" and edit.machine == "amdgpu":
        return "hip"
    if language == "hip" and edit.needs_sdk:
        return "cuda"
    return "cuda" if language in ("c", "c++") and edit.machine == "nvptx" else language


def _target_flags(target: str) -> tuple[str, ...]:
    if target.startswith("gfx"):
        return "--target=amdgcn-amd-amdhsa", f"-mcpu={target}"
    if re.match(r"sm_", target):
        return "--target=nvptx64-nvidia-cuda", f"-march={target}", "--cuda-feature=+ptx78"
    return (f"--target={target}-linux-gnu",)


def _rocm_libraries() -> str | None:
    patterns = (os.environ.get("HIP_DEVICE_LIB_PATH"), *_ROCM_LIBRARIES)
    found = (path for pattern in filter(None, patterns) for path in glob(f"{pattern}/opencl.bc"))
    return next(map(os.path.dirname, found), None)
