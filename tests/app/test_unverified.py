"""An `apply` that could compile nothing never says that it verified the change."""

from app.sample import write
from harness import memshift, snapshot

SOURCE = """#include <stdlib.h>
#include "settings.h"
void work(void) { double *p = malloc(64); free(p); }
"""
UNCONFIGURED = {"a.c": SOURCE, "settings.h.in": "#define WIDTH @WIDTH@\n"}


def test_an_unconfigured_project_is_left_as_it_is(tmp_path):
    before = snapshot(write(tmp_path, UNCONFIGURED))
    applied = memshift(tmp_path, "apply", "--malloc")
    assert (applied.status, snapshot(tmp_path)) == (3, before)
    assert "has yet to make a header from settings.h.in" in applied.text
    assert "Verified" not in applied.text


def test_the_user_can_allow_it(tmp_path):
    applied = memshift(write(tmp_path, UNCONFIGURED), "apply", "--malloc", "--allow-unverified")
    assert applied.status == 0
    assert "Not verified" in applied.text
    assert "memshift_free" in (tmp_path / "a.c").read_text()


def test_a_build_that_configures_it_verifies_the_change(tmp_path):
    build = "touch settings.h && cc -c a.c"
    applied = memshift(write(tmp_path, UNCONFIGURED), "apply", "--malloc", "--build", build)
    assert applied.status == 0
    assert "Verified in a copy" in applied.text


def test_code_for_another_platform_goes_in_and_is_not_called_verified(tmp_path):
    applied = memshift(write(tmp_path, {"a.c": SOURCE}), "apply", "--malloc")
    assert applied.status == 0
    assert "Not verified" in applied.text
    assert "Verified" not in applied.text
