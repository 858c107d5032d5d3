"""Fences in inline PTX, in the standard libraries and in appended strings, and their notes."""

import json

import pytest

from app.sample import write
from device.devices import CL2, applied, scanned
from fences.test_fences import BARRIER, LEGACY, UPDATED, cuda, opencl
from harness import memshift

NARROW = " // memshift: scope(device)\n"


def report(root, files):
    return json.loads(memshift(write(root, files), "scan", "--format", "json").stdout)


def test_ptx_is_narrowed_where_marked(tmp_path):
    body = f'asm volatile("fence.acq_rel.%s;" ::: "memory");{NARROW}'
    body += f'__asm__("{{\\n" "\\tmembar.%s;\\n}}");{NARROW}asm("fence.sc.sys;");'
    result = applied(tmp_path, cuda(body % ("sys", "sys")), "--fences")
    assert result.files == cuda(body % ("gpu", "gl"))


@pytest.mark.parametrize("text", ['"fence.proxy.async;"', '"fence.acq_rel." SCOPE ";"'])
def test_ptx_without_a_plain_scope_is_listed_and_stays(tmp_path, text):
    assert scanned(tmp_path, cuda(f"asm volatile({text});{NARROW}")) == ["fence-scope"]


def test_prose_is_no_fence(tmp_path):
    assert scanned(tmp_path, cuda('printf("after the fence.\\n"); puts("see fence.h");')) == []


def test_the_standard_fence_gets_a_scope_and_its_header(tmp_path):
    fence = "cuda::%satomic_thread_fence(cuda::std::memory_order_release%s)"
    files = cuda(f"{fence % ('std::', '')};{NARROW}")
    assert scanned(tmp_path, files) == [fence % ("", ", cuda::thread_scope_device")]


def test_a_header_is_not_included_inside_extern_c(tmp_path):
    [kernel] = cuda("__threadfence();").values()
    write(tmp_path, {"k.cu": f'extern "C" {{\n#include <stdint.h>\n{kernel}}}\n'})
    assert memshift(tmp_path, "apply", "--respell").status == 0
    assert (tmp_path / "k.cu").read_text().startswith('#include <cuda/atomic>\n\nextern "C" {')


def test_notes_that_say_the_same_are_one(tmp_path):
    body = '__threadfence_system(); asm("membar.sys;");'
    notes = report(tmp_path, cuda(body) | cuda(body, "l.cu"))["notes"]
    assert [note["sites"] for note in notes if note["code"] == "system-fence"] == [4]


def test_the_hosts_flags_are_no_news_where_only_kernels_change(tmp_path):
    host = {"main.c": '#include "version.h"\n', "version.h.in": "", "Makefile": "CFLAGS = -DX\n"}
    write(tmp_path, opencl(LEGACY) | host)
    assert "note:" not in memshift(tmp_path, "diff", "--fences", *CL2).stderr
    assert "note:" in memshift(tmp_path, "diff", "--fences", "--malloc", *CL2).stderr


@pytest.mark.parametrize(("struct", "is_polled"), [("Sender", True), ("Peer", False)])
def test_a_member_of_another_struct_is_not_the_flag(tmp_path, struct, is_polled):
    source = f"""\
struct Sender {{
    volatile int *flag;
    __device__ void post() {{ __threadfence(); *flag = 1; }}
}};
struct Peer {{ int *flag; }};
void await({struct} *all) {{ while (!*all[0].flag) {{}} }}
"""
    codes = {note["code"] for note in report(tmp_path, {"k.cu": source})["notes"]}
    assert ("host-polls-flag" in codes) == is_polled


APPENDED = f"""\
void generate(S &s, S type, bool waits) {{
    s.append("__kernel void k(__local "); s.append(type); s.append(" *a,\\n");
    if (type == "float") s << "__local " << type << " *b) {{" << endl;
    s += "{LEGACY}";
    if (waits) s += "{BARRIER}";
    s += "}}";
}}
"""


def test_an_appended_kernel_is_listed_and_blocked(tmp_path):
    found = report(tmp_path, {"g.cpp": APPENDED})
    assert [(fence["function"], fence["line"]) for fence in found["fences"]] == [("k", 4), ("k", 5)]
    [kernel] = found["local_memory"]
    assert [buffer["name"] for buffer in kernel["buffers"]] == ["a", "b"]
    assert kernel["blockers"][0]["code"] == "kernel-fragment"


def test_no_fence_is_dropped_before_a_barrier_that_may_not_be_appended(tmp_path):
    assert scanned(tmp_path, {"g.cpp": APPENDED}, *CL2)[0] == "kernel-fragment"
    assert scanned(tmp_path, {"g.cpp": APPENDED}, "--allow-unverified", *CL2)[0] + ";" == UPDATED
