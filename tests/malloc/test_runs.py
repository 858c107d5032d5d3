"""What one fixture cannot show: several runs in a row, `scan`, and changes that fail."""

import json
import re

import pytest

from harness import FIXTURES, Fixture, Program, check_behaviour, memshift, snapshot

ARRAY = ("--array", "Wave.data", "--memory", "usm")
MALLOC = ("--malloc", "--memory", "usm")
ZERO_COPY = ("--profile", "opencl-zero-copy")


def written(name, folder):
    fixture = Fixture.read(FIXTURES / "malloc" / name)
    fixture.write(folder)
    return fixture


def apply(folder, *arguments):
    outcome = memshift(folder, "apply", "-j1", *arguments)
    assert outcome.status == 0, outcome.text
    return outcome


@pytest.mark.parametrize("placement", [(), ZERO_COPY], ids=["default", "zero-copy"])
@pytest.mark.parametrize("order", [(ARRAY, MALLOC), (MALLOC, ARRAY)], ids=["array", "malloc"])
@pytest.mark.parametrize(
    "name", ["with_array.c", "with_array_and_wrappers.c", "with_array_and_shared_macro.c"]
)
def test_the_two_rules_run_in_either_order(tmp_path, name, order, placement):
    original, project = tmp_path / "original", tmp_path / "project"
    written(name, original)
    fixture = written(name, project)
    for arguments in order:
        apply(project, *arguments, *placement)
    # The fixtures probe their headers too, so this shows that those have moved.
    check_behaviour(Program(fixture, original, []), Program(fixture, project, []), "usm")
    after = snapshot(project)
    apply(project, *ARRAY, *MALLOC, *placement)
    assert snapshot(project) == after


def test_a_later_run_moves_what_a_narrow_one_left(tmp_path):
    original, project = tmp_path / "original", tmp_path / "project"
    written("narrowed_by_function.c", original)
    fixture = written("narrowed_by_function.c", project)
    apply(project, "--malloc-function", "grid_*", "--memory", "usm", "--align", "256")
    apply(project, *MALLOC, "--align", "256")
    text = (project / "narrowed_by_function.c").read_text()
    assert text.count("MEMSHIFT_ALLOCATORS") == 1
    assert not re.search(r"\b(malloc|free|memshift_realloc)\(", text)
    check_behaviour(Program(fixture, original, []), Program(fixture, project, []), "usm")


def test_a_free_that_was_added_later_follows_too(tmp_path):
    written("family.c", tmp_path)
    apply(tmp_path, *MALLOC)
    source = tmp_path / "family.c"
    converted = source.read_text()
    source.write_text(converted.replace("memshift_free(z)", "free(z)"))
    apply(tmp_path, *MALLOC)
    assert source.read_text() == converted


@pytest.mark.parametrize("rule", [("--array", "Wave.data"), ("--malloc",)])
def test_a_buffer_is_reported_and_then_rounded_by_a_later_run(tmp_path, rule):
    written("round_buffers.c", tmp_path)
    source = tmp_path / "round_buffers.c"
    assert "note: unrounded-buffer" in apply(tmp_path, *rule, *ZERO_COPY).text
    assert "memshift_round_size" not in source.read_text()
    apply(tmp_path, "--round-buffers")
    rounded = re.findall(r"memshift_round_size\(.*\), ([\w>-]+), NULL", source.read_text())
    assert rounded == (["wave->data"] if "--array" in rule else ["moved"])


def test_no_buffer_is_rounded_over_data_without_room(tmp_path):
    written("round_buffers.c", tmp_path)
    outcome = apply(tmp_path, *ARRAY, *MALLOC, "--round-buffers")
    assert "unrounded-buffer" not in outcome.text
    assert "memshift_round_size" not in (tmp_path / "round_buffers.c").read_text()


def test_a_wrapper_stays_if_the_array_whose_headers_it_allocates_fails(tmp_path):
    """Else the header would move, and its free, which is the array's to rewrite, would not."""
    written("with_array_and_wrappers.c", tmp_path)
    source = tmp_path / "with_array_and_wrappers.c"
    source.write_text(source.read_text() + 'void other(void) { free(strdup("other")); }\n')
    refuse = ("--build", f"$CC -c {source.name} && ! grep -q Wave_layout {source.name}")
    assert memshift(tmp_path, "apply", "-j1", *ARRAY, *MALLOC, *refuse).status == 3
    text = source.read_text()
    assert "memshift_free(memshift_usm_strdup(" in text
    assert "block = malloc(size)" in text or "memshift_free(a)" in text
    assert "b = calloc(" in text


def test_scan_reports_each_site(tmp_path):
    written("grown_by_getline.c", tmp_path)

    def sites():
        report = json.loads(memshift(tmp_path, "scan", "--malloc", "--format", "json").stdout)
        return [
            (
                s["line"],
                s["function"],
                s["allocator"],
                s["status"],
                [b["code"] for b in s["blockers"]],
            )
            for s in report["allocations"]
        ]

    assert sites() == [
        (8, "main", "malloc", "blocked", ["library-frees"]),
        (9, "main", "malloc", "convertible", []),
    ]
    apply(tmp_path, *MALLOC)
    assert [site[3] for site in sites()] == ["blocked", "converted"]


def test_scan_leaves_a_site_to_an_array_only_if_that_is_asked_for(tmp_path):
    written("with_array.c", tmp_path)

    def count(*rules):
        outcome = memshift(tmp_path, "scan", "-j1", *rules, "--format", "json")
        return len(json.loads(outcome.stdout)["allocations"])

    surveyed = count(*MALLOC)
    assert count(*MALLOC, *ARRAY) < surveyed
    assert f"{surveyed} of {surveyed} allocation sites" in apply(tmp_path, *MALLOC).text
