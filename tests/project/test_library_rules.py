"""The descriptions of numeric libraries, held against the libraries' own headers."""

import re
import sysconfig
import tomllib

import pytest
from clang.cindex import TypeKind

from memshift.core.errors import MemshiftError
from memshift.core.resources import RULES_DIR
from memshift.project.config import read_config
from memshift.project.function_rules import FunctionRule, FunctionRules, shipped_roles
from memshift.project.name_globs import NameGlobs, is_glob
from project.test_function_rules import POINTERS, is_callback, mismatches, prototypes

HEADERS = "/opt/library-headers"
"""From scripts/install-library-headers."""
LARGE = "-D_LARGEFILE64_SOURCE"
RULES = FunctionRules({})
ELSEWHERE = r"catlas_|vDSP_|vv|v\{ld|sv|vec_|__riscv|__builtin|_m_|.*NativeBytes|LAPACK_|.*gather"
"""Apple's, other processors', Python 3.13's, and macros."""


@pytest.fixture(scope="module")
def declared():
    python = sysconfig.get_path("include")
    return (
        prototypes("mkl ipp", f"-I{HEADERS}/intel")
        | prototypes("cblas-netlib lapacke fftw3 mpi hdf5 hdf5_hl zlib", f"-I{HEADERS}", LARGE)
        | prototypes("Python", f"-I{python}")
        | prototypes("Python", f"-I{python}", "-DPY_SSIZE_T_CLEAN")
        | prototypes("immintrin", "--target=x86_64-linux-gnu", "-ffreestanding")
    )


@pytest.fixture(scope="module")
def described(declared):
    """Less those with a callback, which a glob leaves unknown."""
    return {
        name: rule
        for name, prototype in declared.items()
        if (rule := RULES.get(name))
        if name in RULES.named or not any(map(is_callback, prototype.argument_types()))
    }


@pytest.mark.parametrize(
    "file", ["blas_and_lapack", "signals", "intel", "intrinsics", "mpi", "hdf5", "zlib", "python"]
)
def test_each_name_and_glob_stands_for_a_declared_function(declared, file):
    document = tomllib.loads((RULES_DIR / "functions" / f"{file}.toml").read_text())

    def is_declared(name):
        return any(map(NameGlobs([name]).match, declared)) if is_glob(name) else name in declared

    names = (name for part in document.values() for name in part if not re.match(ELSEWHERE, name))
    assert [name for name in names if not is_declared(name)] == []


def test_argument_numbers_fit_the_prototypes(declared, described):
    problems = {name: list(mismatches(rule, declared[name])) for name, rule in described.items()}
    assert {name: found for name, found in problems.items() if found} == {}
    followed = (
        (n, i) for n, rule in described.items() if n not in RULES.named for i in rule.follows
    )
    assert [
        (n, i) for n, i in followed if declared[n].argument_types()[i].kind not in POINTERS
    ] == []


def test_no_glob_covers_a_function_that_hands_back_an_untyped_pointer(declared, described):
    """That may be one that the library was given."""

    def is_untyped(type_):
        return type_.get_pointee().kind == TypeKind.VOID

    handing_back = {
        name
        for name, rule in described.items()
        if name not in RULES.named and not rule.follows
        if is_untyped(declared[name].get_result())
        or any(is_untyped(each.get_pointee()) for each in declared[name].argument_types())
    }
    # Arrays of the caller's matrices, and the opaque streams and tasks that MKL makes.
    assert {n for n in handing_back if not re.match(r"cblas_.*_batch|vsl[A-Z]|vsl.Co", n)} == set()


def test_every_routine_of_blas_is_described(declared):
    routines = {name[6:] for name in declared if re.fullmatch(r"cblas_[a-z0-9]+", name)}
    netlib = {name[6:] for name in prototypes("cblas-netlib", f"-I{HEADERS}")}
    missing = {name for name in routines & netlib if name + "_" not in RULES}
    assert missing <= {"dcabs1", "scabs1", "xerbla"}


def test_the_allocators_take_sizes_and_the_deallocators_blocks(declared):
    roles = shipped_roles()
    for name in roles.allocators.keys() & declared.keys():
        rule, parameters = roles.allocators[name], list(declared[name].argument_types())
        sizes = [rule.size] if isinstance(rule.size, int) else rule.size
        assert declared[name].get_result().kind == TypeKind.POINTER, name
        assert all(parameters[index].kind not in POINTERS for index in sizes), name
        assert rule.resizes is None or parameters[rule.resizes].kind in POINTERS, name
    for name in roles.deallocators.keys() & declared.keys():
        assert declared[name].argument_types()[roles.deallocators[name].block].kind in POINTERS
    assert {"MKL_malloc", "ippMalloc", "fftwf_malloc"} <= roles.allocators.keys() & declared.keys()


@pytest.mark.parametrize(
    "name", ["scale_", "cgen_table_", "svstart", "H5Pset_buffer", "MPI_Alloc_mem"]
)
def test_a_lookalike_stays_unknown(name):
    assert name not in RULES


def test_a_name_goes_before_a_glob_and_a_long_glob_before_a_short_one():
    plain, sized, freeing = FunctionRule(), FunctionRule(length=(1,)), FunctionRule(frees=(0,))
    rules = FunctionRules({"*": plain, "io_{read,write}*": sized, "io_read_last": freeing})
    assert [rules.get(name) for name in ("io_open", "io_writev", "io_read_last")] == [
        plain,
        sized,
        freeing,
    ]
    assert rules.get("getline").frees_through
    assert rules.get("") is rules.get("memshift_free") is None


def test_a_glob_covers_a_deallocator_only_if_it_says_so():
    rules = FunctionRules({"plot_*": FunctionRule(), "grid_*free*": FunctionRule(frees=(0,))})
    assert "plot_line" in rules
    assert "plot_Free_series" not in rules
    assert rules.get("grid_free").frees == (0,)


def test_a_bad_glob_is_an_error(root):
    (root / "memshift.toml").write_text('[functions."plot_{a,b"]')
    with pytest.raises(MemshiftError, match="open brace"):
        read_config(root)
