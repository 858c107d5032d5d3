"""How a piece of CUDA or HIP is compiled: by which compilers, and for which GPUs."""

import re
from dataclasses import dataclass

from memshift.transforms.device.builds.scripts import Script, scripts_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import file_names, holders_of, loaders_of, other_loaders_of
from memshift.transforms.device.piece import Piece

_RUN_TIME = re.compile(rb"(?:nv|hip)rtcCreateProgram|jitify|Raw(?:Module|Kernel)|SourceModule")
_HOST_CODE = re.compile(rb"<<<|\bmain\s*\(|\bcuda(?:Malloc|Memcpy|Launch)")
_NVIDIA_GPU = re.compile(rb"(?:sm|compute)_(\d{2,3})(?!\d)")
_GPU_LIST = re.compile(rb"(?:CUDA_ARCH\w*|CUDAARCHS|\bSMS)\b[ \t\"':?=]+((?:\d[\w.+-]*[ ;]*)+)")
_COMPUTED_GPU = re.compile(rb"""(?:sm|compute)_["$%{]|CUDA_ARCH\w*[ \t"':?=]+\$""")
_NUMBERS = re.compile(
    rb"""(?im)(?:=|\bin|(?:set|foreach)[ (]+\w+,?)[ "'[(]*((?:\d{2,3}[ ,;"']*)+)(?:$|[])$]|do)"""
)
_CLANG = re.compile(rb"--cuda-gpu-arch|--offload-arch=sm|-x *cuda\b|CUDA_COMPILER\b.*clang")
_HIP_TEST = re.compile(rb"#[ \t]*(?:el)?if.*(?:__HIP|(?:USE|WITH|ENABLE)_(?:ROCM|HIP)\b)")
_CUDA_HEADER = re.compile(rb"#[ \t]*include[ \t]*[<\"]cuda(?:_runtime\w*)?\.h")
_TOOLKIT = re.compile(rb"(?i)(?:find_package *\( *CUDA\w* +|cuda[-/ ]v?)(\d{1,2})\.(\d)\b")
_BUILD_PROGRAMS = ("setup.py", "build.rs")
_AMD_GPU = re.compile(rb"\bgfx[0-9]{1,2}[0-9a-f]{2}\b")
_NVCC = re.compile(rb"(?i)nvcc|CUDA_FLAGS|LANGUAGES?\b[^\n)]*\bCUDA|HIP_PLATFORM\W+nvidia")
_STANDARD = re.compile(rb"""(?:-std[= ]c\+\+|CUDA_STANDARD[ "=]+)(03|1[147]|20)\b""")
_GCC = re.compile(rb"\bg(?:cc\b|\+\+)")
_OF_LLVM = re.compile(rb"(?i)clang|hipcc|\bicp?x\b")
_EVERY_GPU = re.compile(rb"""(?:CUDA_ARCH\w*|CUDAARCHS|-arch(?:itecture)?)[ \t"':?=]+all\b""")
_OLDEST_BEFORE_13 = 52
"""What nvcc builds for by default, and with `all`."""
_HIPCC = re.compile(rb"(?i)hipcc|hipify|LANGUAGES?\b[^\n)]*\bHIP")


@dataclass(frozen=True)
class GpuBuild:
    at_run_time: bool
    """By NVRTC or its like, which finds none of the toolkit's headers."""
    oldest: int | None
    """Of the NVIDIA architectures that it names, as in `sm_70`."""
    amd_gpu: str | None
    by_nvcc: bool
    by_hipcc: bool
    by_clang: bool
    by_gcc: bool
    """It names gcc, or leaves the choice to its tool's default."""
    toolkit: tuple[int, int] | None
    """The oldest version of CUDA that it names."""
    standard: str | None
    """The oldest C++ that it names for nvcc, such as `14`."""
    options: tuple[bytes, ...]
    """The lines that speak of its compiler."""


def gpu_build(corpus: Corpus, piece: Piece) -> GpuBuild:
    names = file_names(corpus, piece)
    scripts = corpus.derived(scripts_of)
    texts = [_about(s, names) for s in scripts if s.governs(piece.path) or names.search(s.text)]
    texts += (text for path, text in corpus.other_hosts.items() if path.endswith(_BUILD_PROGRAMS))
    code = b"\n".join(each.text.data for each in corpus.visible(piece))
    hosts = corpus.derived(_run_time_hosts)
    at_run_time = _is_built_at_run_time(corpus, piece, bool(hosts))
    lines = b"\n".join(texts).splitlines()
    options = tuple(line for line in lines if _NVCC.search(line) or _HIPCC.search(line))
    text = b"\n".join([*texts, *hosts * at_run_time])
    lists = _GPU_LIST.findall(text) + (_NUMBERS.findall(text) if _COMPUTED_GPU.search(text) else [])
    listed = (number for each in lists for number in re.findall(rb"[\d.]+", each))
    numbers = [
        int(b"0" + each.replace(b".", b"")) for each in (*_NVIDIA_GPU.findall(text), *listed)
    ]
    toolkit = min(((int(a), int(b)) for a, b in _TOOLKIT.findall(text)), default=None)
    if _EVERY_GPU.search(text) or (toolkit and not numbers and b"native" not in text):
        numbers += [_OLDEST_BEFORE_13] * (not toolkit or toolkit < (13, 0))
    for_nvcc = (line for line in lines if _NVCC.search(line) or b"CUDA_STANDARD" in line)
    is_hip = piece.language == "hip"
    amd_gpu = _AMD_GPU.search(text)
    return GpuBuild(
        at_run_time,
        oldest=min((number for number in numbers if 10 <= number < 200), default=None),
        amd_gpu=amd_gpu[0].decode() if amd_gpu else None,
        by_nvcc=any(map(_NVCC.search, options)) or (is_hip and bool(_CUDA_HEADER.search(code))),
        by_hipcc=any(map(_HIPCC.search, options)) or is_hip or bool(_HIP_TEST.search(code)),
        by_clang=any(map(_CLANG.search, lines)),
        by_gcc=bool(_GCC.search(text) or (texts and not _OF_LLVM.search(text))),
        toolkit=toolkit,
        standard=min(map(bytes.decode, _STANDARD.findall(b"\n".join(for_nvcc))), default=None),
        options=() if at_run_time else options,
    )


def _about(script: Script, names: re.Pattern[bytes]) -> bytes:
    """A database has the commands of other files too."""
    if not script.path.endswith(".json"):
        return script.text
    return b"\n".join(e.replace(b"\n", b" ") for e in script.text.split(b"}") if names.search(e))


def _run_time_hosts(corpus: Corpus) -> list[bytes]:
    texts = (*(text.data for text in corpus.tree.texts.values()), *corpus.other_hosts.values())
    return list(filter(_RUN_TIME.search, texts))


def _is_built_at_run_time(corpus: Corpus, piece: Piece, has_compiler: bool) -> bool:
    """A build may turn files into strings under any name, so only host code in one rules it out."""
    if piece.parts:
        return True
    if not has_compiler:
        return False
    if loaders_of(corpus, piece) or other_loaders_of(corpus, piece):
        return True
    tops = (path for path in holders_of(corpus, piece) if not corpus.includers(path))
    return not all(_HOST_CODE.search(corpus.file(path).text.code) for path in tops)
