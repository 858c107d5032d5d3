"""The shipped descriptions, held against the prototypes that this system's headers declare."""

import os
import tomllib
from collections import Counter
from itertools import pairwise

import pytest
from clang.cindex import CursorKind, Index, TypeKind

from memshift.core.resources import RULES_DIR
from memshift.project.function_rules import FunctionRule, shipped_rules

HEADERS = """
    aio alloca argz arpa/inet assert ctype dirent dlfcn envz err errno error execinfo fcntl fenv
    fmtmsg fnmatch fts ftw getopt glob grp iconv ifaddrs inttypes langinfo libgen libintl link
    locale
    malloc math monetary mqueue net/if netdb nl_types poll pthread pty pwd regex sched search
    semaphore setjmp signal spawn stdio stdio_ext stdlib string strings sys/epoll sys/eventfd
    sys/inotify sys/ioctl sys/ipc sys/mman sys/msg sys/random sys/resource sys/select sys/sem
    sys/sendfile sys/shm sys/signalfd sys/socket sys/stat sys/statfs sys/statvfs sys/sysinfo
    sys/time sys/timeb sys/timerfd sys/times sys/uio sys/utsname sys/wait sys/xattr syslog termios
    threads time uchar ucontext unistd utime utmpx wchar wctype wordexp
"""
ISO_HEADERS = """
    ctype fenv inttypes locale math setjmp signal stdio stdlib string threads time uchar wchar
    wctype
"""
# From the BSDs, Annex K, other versions of glibc, or declared only in some modes.
NOT_IN_EVERY_GLIBC = """
    __assert_rtn __cxa_atexit __error __fxstat __lxstat __pthread_cleanup_routine __strdup __strndup
    __xpg_strerror_r __xstat __sigsetjmp_cancel arc4random_buf bsd_signal c8rtomb cfree crypt fgetln
    fpurge freezero getprogname gets heapsort mbrtoc8 memset_explicit memset_s mergesort reallocf
    setprogname sigsetjmp strlcat strlcpy strnstr strtonum timingsafe_bcmp timingsafe_memcmp wcslcat
    wcslcpy
"""
KNOWN_TO_THE_ANALYSIS = "malloc calloc realloc reallocarray aligned_alloc posix_memalign free"
POINTERS = (TypeKind.POINTER, TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY)


def prototypes(headers, *flags):
    text = "".join(
        f"#if __has_include(<{name}.h>)\n#include <{name}.h>\n#endif\n" for name in headers.split()
    )
    unit = Index.create().parse("all.c", flags, [("all.c", text)])
    assert [d.spelling for d in unit.diagnostics if d.severity > 2] == []
    return {
        cursor.spelling: cursor.type.get_canonical()
        for cursor in unit.cursor.get_children()
        if cursor.kind == CursorKind.FUNCTION_DECL and cursor.type.kind != TypeKind.FUNCTIONNOPROTO
    }


@pytest.fixture(scope="module")
def declared():
    toolkit = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    return (
        prototypes("cuda cuda_runtime_api", f"-I{toolkit}/include")
        | prototypes("hip/hip_runtime_api", "-D__HIP_PLATFORM_AMD__")
        | prototypes(HEADERS + "CL/cl", "-D_GNU_SOURCE", "-DCL_TARGET_OPENCL_VERSION=300")
    )


def names_in(path):
    document = tomllib.loads(path.read_text())
    return [*document.get("borrowers", ()), *document.get("functions", ())]


def is_callback(type_):
    return type_.get_pointee().kind == TypeKind.FUNCTIONPROTO


def pointer_arguments(rule):
    return [
        *rule.ignores,
        *rule.frees,
        *rule.frees_members,
        *rule.bounds,
        *(rule.copies or ()),
        *(rule.points or ()),
        *(keep.argument for keep in rule.keeps),
        *(index for index in (rule.returns, rule.returns_into) if index is not None),
        *(index for call in rule.calls for index in call.passes if isinstance(index, int)),
    ]


def mismatches(rule, prototype):
    parameters = list(prototype.argument_types())
    yield from (f"{i} is no pointer" for i in pointer_arguments(rule) if not pointer(parameters, i))
    yield from (f"{i} is no length" for i in rule.length if parameters[i].kind in POINTERS)
    receivers = [*rule.frees_through, *(g.through for g in rule.gives if g.through is not None)]
    for index in (*receivers, *(rule.points or ())[:1]):
        if parameters[index].get_pointee().kind not in (TypeKind.POINTER, TypeKind.ULONGLONG):
            yield f"{index} cannot hold a pointer"
    returns = (rule.returns, rule.returns_into) != (None, None)
    returns |= any(give.through is None for give in rule.gives)
    if returns and prototype.get_result().kind != TypeKind.POINTER:
        yield "returns no pointer"
    callbacks = {index for index, type_ in enumerate(parameters) if is_callback(type_)}
    if callbacks != {call.argument for call in rule.calls}:
        yield f"its callbacks are {callbacks}"
        return
    for call in rule.calls:
        receiving = list(parameters[call.argument].get_pointee().argument_types())
        for index, passed in enumerate(call.passes):
            if passed != "" and not pointer(receiving, index):
                yield f"the callback's parameter {index} is no pointer"


def pointer(parameters, index):
    return index < len(parameters) and parameters[index].kind in POINTERS


def test_argument_numbers_fit_the_prototypes(declared):
    problems = {
        name: found
        for name, rule in shipped_rules().items()
        if name in declared and (found := list(mismatches(rule, declared[name])))
    }
    assert problems == {}


@pytest.mark.parametrize(
    "wrong",
    [FunctionRule(length=(1,)), FunctionRule(returns=2), FunctionRule(frees_through=(0,))],
)
def test_a_wrong_number_would_be_noticed(declared, wrong):
    assert list(mismatches(wrong, declared["memcpy"]))


@pytest.mark.parametrize("file", ["strings", "streams", "system", "threads", "callbacks"])
def test_the_c_library_declares_each_name(declared, file):
    names = set(names_in(RULES_DIR / "functions" / f"{file}.toml"))
    missing = names - set(declared) - set(NOT_IN_EVERY_GLIBC.split())
    assert {name for name in missing if not name.startswith("omp_")} == set()


@pytest.mark.parametrize(
    ("file", "prefix", "probe"),
    [
        ("opencl", "cl", "clCreateBuffer"),
        ("cuda_and_hip", "cu", "cudaMemcpy"),
        ("cuda_and_hip", "hip", "hipMemcpy"),
    ],
)
def test_the_gpu_headers_declare_each_name(declared, file, prefix, probe):
    if probe not in declared:
        pytest.skip(f"no header declares {probe}")
    names = names_in(RULES_DIR / "functions" / f"{file}.toml")
    missing = [n for n in names if n.startswith(prefix) and not {n, n + "_v2"} & set(declared)]
    assert missing == []


def test_the_compiler_knows_each_builtin():
    only_in_gcc = {"__builtin_speculation_safe_value"}
    names = set(names_in(RULES_DIR / "functions" / "builtins.toml")) - only_in_gcc
    text = "".join(f"#if !__has_builtin({name})\n#warning {name}\n#endif\n" for name in names)
    unit = Index.create().parse("builtins.c", ["-std=gnu23"], [("builtins.c", text)])
    assert [diagnostic.spelling for diagnostic in unit.diagnostics] == []


@pytest.mark.parametrize(
    ("headers", "flags"),
    [(ISO_HEADERS, ["-std=c17"]), (HEADERS, ["-std=c17", "-D_XOPEN_SOURCE=700"])],
    ids=["iso", "posix"],
)
def test_every_standard_function_that_takes_or_returns_a_pointer_is_described(headers, flags):
    extensions = "argz envz err error fts link malloc pty stdio_ext sys/epoll sys/xattr libintl"
    headers = " ".join(name for name in headers.split() if name not in extensions.split())
    missing = {
        name
        for name, prototype in prototypes(headers, *flags).items()
        if not name.startswith("_")
        and name not in shipped_rules()
        and any(t.kind in POINTERS for t in (prototype.get_result(), *prototype.argument_types()))
    }
    # No key can say that one argument is stored in another, or passed on through `...`.
    assert missing <= {*KNOWN_TO_THE_ANALYSIS.split(), "insque", "remque", "makecontext"}


def test_a_buffer_that_comes_with_its_size_has_a_length(declared):
    def is_sized(first, second):
        return first.get_pointee().kind == TypeKind.VOID and second.kind == TypeKind.ULONG

    unbounded = {
        name
        for name, rule in shipped_rules().items()
        if name in declared and not (rule.length or rule.ignores or rule.frees)
        if not name.startswith(("cl", "cu", "hip"))
        if any(is_sized(*pair) for pair in pairwise(declared[name].argument_types()))
    }
    assert unbounded == {"msgsnd", "msgrcv"}  # their size leaves out the message's type


def test_no_function_is_described_twice():
    names = Counter(n for path in (RULES_DIR / "functions").iterdir() for n in names_in(path))
    assert [name for name, count in names.items() if count > 1] == []


def test_allocators_are_left_to_the_analysis():
    assert set(KNOWN_TO_THE_ANALYSIS.split()).isdisjoint(shipped_rules())


def test_every_slot_is_both_filled_and_read():
    rules = shipped_rules().values()
    calls = [call for rule in rules for call in rule.calls]
    filled = {keep.slot for rule in rules for keep in rule.keeps} | {c.result for c in calls}
    read = {give.slot for rule in rules for give in rule.gives}
    read |= {slot for call in calls for slot in call.passes if isinstance(slot, str)}
    assert filled - {None} == read - {""}
