import re
from pathlib import Path

import pytest

from memshift.core.errors import MemshiftError
from memshift.core.model import Placement
from memshift.core.suggest import suggest
from memshift.project.config import Config
from memshift.project.function_rules import FunctionRule
from memshift.project.load import load_project
from memshift.project.options import Options
from memshift.project.settings import ArrayRequest
from project.layout import write

MANUAL = Path(__file__).parents[2] / "docs/configuration.md"


def settings(root, config="", **options):
    write(root, {"memshift.toml": config})
    return load_project([], Options(**options)).settings


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("align = ", "not valid TOML"),
        ("malloc = true\nmalloc = false\n", "line 2"),
        (b"# caf\xe9\n", "must be saved as UTF-8"),
        ("malloc = true".encode("utf-16"), "must be saved as UTF-8"),
        ("version = 2", "reads version 1, not 2"),
        ("all-arrays = true", "unknown key `all-arrays`. Did you mean `all_arrays`"),
        ("zzz = 1", "The keys are align, "),
        ('malloc = "yes"', "`malloc`: expected `bool`, got `str`"),
        ('arrays = "A.b"', "`arrays`: expected `array`"),
        ('arrays = ["A"]', "`A` does not name an array"),
        ("align = 100", "power of two or `page`, not `100`"),
        ('align = "64"', "without quotes"),
        ('memory = "gpu"', 'expected "aligned" or "usm"'),
        ('profile = "opencl"', "there is no profile `opencl`"),
        ("jobs = 0", "`jobs`: expected `int` >= 1"),
        ('paths = ["src"]', "one table for each name: [paths.NAME]"),
        ('[paths."src/"]\njobs = 2', '[paths."src/"]: unknown key `jobs`. It belongs at the top'),
        ('[structs.W]\narrays = ["d"]', "Did you mean `array`"),
        ("[structs.W]\nalign = 3", '[structs."W"]: alignment must be'),
        ("[functions.f]\nfrees = [-1]", '[functions."f"]: `frees[0]`: expected `int` >= 0'),
        ("[functions.f]\nkeeps = [{ argument = 0 }]", "missing required field `slot`"),
        ('exclude = ["a\\\\"]', "bad path pattern"),
        ('include_dirs = ["gone"]', "`include_dirs` names gone, which is no folder"),
        ('defines = ["-O2"]', "`defines` holds `-O2`"),
        ('arrays = ["W.d=a"]\n[structs.W]\narray = "d=b"', "W.d is asked for twice"),
        ('memory = "usm"\n[structs.W]\nprofile = "metal"', "cannot use the `usm` heap"),
    ],
)
def test_a_broken_config_is_named_with_its_cause(root, config, message):
    with pytest.raises(MemshiftError, match=f"memshift.toml: .*{re.escape(message)}"):
        settings(root, config)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"align": 0}, "power of two"),
        ({"align": 96}, "power of two"),
        ({"align": "big"}, "power of two"),
        ({"align": 1 << 40}, "too large"),
        ({"profile": "Metl"}, "Did you mean `metal`"),
        ({"profile": "opencl-zero-copy", "align": 64}, "less than profile"),
        ({"profile": "metal", "align": 8192}, "fixes the alignment"),
        ({"profile": "metal", "memory": "usm"}, "cannot use the `usm` heap"),
        ({"memory": "gpu"}, "`aligned` or `usm`"),
        ({"jobs": 0}, "at least 1"),
        ({"arrays": ["Wave->data"]}, "write STRUCT.FIELD"),
        ({"arrays": ["W.d="]}, "not a C identifier"),
        ({"arrays": ["W.d=2d"]}, "not a C identifier"),
        ({"arrays": ["W.d=int"]}, "is a C keyword"),
    ],
)
def test_a_bad_option_is_refused(root, options, message):
    with pytest.raises(MemshiftError, match=message):
        settings(root, **options)


def test_a_config_may_come_from_a_windows_editor(root):
    assert settings(root, b"\xef\xbb\xbf# caf\xc3\xa9\r\nmalloc = true\r\n").malloc


@pytest.mark.parametrize(
    ("options", "placement"),
    [
        ({}, Placement("aligned", 128)),
        ({"align": "page", "memory": "usm"}, Placement("usm", "page")),
        ({"profile": "gpu-cache-line"}, Placement("aligned", 128)),
        ({"profile": "opencl-zero-copy"}, Placement("aligned", 4096, 64)),
        ({"profile": "opencl-zero-copy", "align": 8192}, Placement("aligned", 8192, 64)),
        ({"profile": "metal"}, Placement("aligned", "page", mapped=True)),
    ],
)
def test_placements(root, options, placement):
    assert settings(root, **options).for_path("a.c") == placement


LAYERS = """
align = 16
memory = "usm"
paths."src/" = { align = 32 }
paths."src/gpu/" = { profile = "opencl-zero-copy" }
structs.Wave = { align = 256, break_abi = true }
"""


@pytest.mark.parametrize(
    ("path", "names", "alignment"),
    [
        ("a.h", ["Other"], 16),
        ("src/a.h", ["Other"], 32),
        ("src/gpu/a.h", ["Other"], 4096),
        ("src/gpu/a.h", ["wave_tag", "Wave"], 256),
    ],
)
def test_the_narrowest_table_wins_and_the_command_line_wins_over_all(root, path, names, alignment):
    chosen = settings(root, LAYERS).for_struct(path, names)
    assert (chosen.placement.memory, chosen.placement.alignment) == ("usm", alignment)
    assert chosen.break_abi == ("Wave" in names)
    assert settings(root, LAYERS, align=8).for_struct(path, names).placement == Placement("usm", 8)


def test_arrays_come_from_everywhere_and_the_command_line_renames(root):
    config = 'arrays = ["struct A.x=old", "B.y=y"]\nstructs.C.array = "z=p"'
    assert settings(root, config, arrays="A.x=new").arrays == (
        ArrayRequest("A", "x", "new"),
        ArrayRequest("B", "y"),
        ArrayRequest("C", "z", "p"),
    )


def test_all_arrays_passes_over_what_is_kept_or_excluded(root):
    chosen = settings(root, 'exclude = ["./vendor"]\nstructs.Kept.keep = true', all_arrays=True)
    structs = [("a.h", ["W"]), ("vendor/a.h", ["W"]), ("a.h", ["Kept"])]
    assert [chosen.for_struct(*struct).wanted_by_all for struct in structs] == [True, False, False]


def test_a_rule_can_be_on_for_one_path(root):
    chosen = settings(root, 'paths."gpu/" = { malloc = true, all_arrays = true }')
    assert chosen.malloc and chosen.all_arrays
    assert chosen.for_allocation("gpu/a.c", "f", []) == Placement()
    assert chosen.for_allocation("cpu/a.c", "f", []) is None


@pytest.mark.parametrize(
    ("site", "moves"),
    [
        (("a.c", "mesh_new", ["const float"]), True),
        (("a.c", "mesh_new", ["vec"]), True),
        (("a.c", "mesh_new", ["float *"]), False),
        (("a.c", "mesh_new", []), False),
        (("a.c", "parse", ["float"]), False),
        (("cli/a.c", "mesh_new", ["float"]), False),
    ],
)
def test_malloc_is_narrowed_by_path_function_and_type(root, site, moves):
    narrowed = {"malloc_functions": ["mesh_*"], "malloc_types": ["float", "struct vec"]}
    chosen = settings(root, 'paths."cli/".malloc = false', **narrowed)
    assert (chosen.for_allocation(*site) is not None) == moves


def test_run_options_fall_back_on_the_config(root):
    config = 'jobs = 3\nbuild = "make"\ntest = "make check"\nfunctions.adopt.frees = [1]'
    chosen = settings(root, config, jobs=5, test="")
    assert (chosen.jobs, chosen.build, chosen.test) == (5, "make", None)
    assert chosen.functions == {"adopt": FunctionRule(frees=(1,))}


def test_suggestions_ignore_case():
    assert suggest("peak_inf", ["PEAK_INFO", "Wave"]) == " Did you mean `PEAK_INFO`?"
    assert suggest("zzz", ["Wave"]) == ""


def test_the_manual_names_every_key():
    keys = (*Config.__struct_fields__, *FunctionRule.__struct_fields__)
    assert [key for key in keys if not re.search(rf"`\[?{key}\b", MANUAL.read_text())] == []


def test_the_manuals_examples_load(root):
    examples = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert examples
    assert all(settings(root, example).config != Config() for example in examples)
