"""Windows's and macOS's branches, read on another system with and without their headers."""

import subprocess

import pytest

from harness import memshift
from platforms.waves import HEADER, RENAME, added_lines, refusal, waves
from platforms.windows import run_in_wine

SIZE = "sizeof(Wave) + (n - 1) * sizeof(double)"
PROGRAM = """\
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef {macro}
{includes}
#endif
#include "wave.h"
int main(void) {{
    int n = 900;
    Wave *w;
#ifdef {macro}
    {body}
#else
    w = malloc(sizeof(Wave) + (n - 1) * sizeof(double));
    free(w);
#endif
    return 0;
}}
"""
USE = 'w->wData[n - 1] += 2; printf("%d ", (int)((uintptr_t)w->wData % 128));'
ON_WINDOWS = f"""
    w = (Wave *)_aligned_malloc({SIZE}, 4096);
    ZeroMemory(w, {SIZE});
    w->wData[7] = (DWORD)GetTickCount();
    {USE} printf("%g\\n", w->wData[n - 1]);
    _aligned_free(w);
    w = (Wave *)HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, sizeof(Wave) + sizeof(double));
    w->wData[1] = 3;
    w = (Wave *)HeapReAlloc(GetProcessHeap(), 0, w, {SIZE});
    w->wData[n - 1] = w->wData[1];
    {USE} printf("%g\\n", w->wData[n - 1]);
    {{
        Wave *copy = (Wave *)LocalAlloc(LPTR, {SIZE});
        HeapFree(GetProcessHeap(), 0, (CopyMemory(copy, w, {SIZE}), w));
        w = copy;
    }}
    {USE} printf("%g\\n", w->wData[n - 1]);
    LocalFree(w);
"""


def program(root, body, macro="_WIN32", includes="#include <Windows.h>\n#include <malloc.h>"):
    return waves(root, {"main.c": PROGRAM.format(macro=macro, includes=includes, body=body)})


def test_windows_heaps_convert_and_run_aligned(root, tmp_path):
    done = memshift(program(root, ON_WINDOWS), "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "not-compile" not in done.text
    text = (root / "main.c").read_text()
    assert "WINBOOL" not in text
    (root / "main.c").write_text(text.replace("Windows.h", "windows.h"))
    assert run_in_wine(tmp_path, root / "main.c").split("\n")[:3] == ["0 2", "0 5", "0 7"]


def test_the_patch_does_not_depend_on_the_installed_headers(root, request):
    with_mingw = added_lines(program(root, ON_WINDOWS))
    request.getfixturevalue("bare_host")
    assert added_lines(root) == with_mingw


def test_a_configuration_without_a_compiler_is_named(root, bare_host):
    done = memshift(program(root, ON_WINDOWS), "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "not-compiled: it was not compiled for Windows" in done.text
    assert "compiled 1 unit." in done.text


def test_a_branch_for_another_compiler_is_named(root):
    body = f"w = malloc({SIZE}); w->wData[0] = 1; free(w);"
    done = memshift(program(root, body, "_MSC_VER", ""), "apply", "-j1", *RENAME)
    assert "read but not compiled with `_MSC_VER`" in done.text


def test_nothing_is_verified_if_nothing_compiles(root, bare_host):
    code = f'#import <Cocoa/Cocoa.h>\n#import "wave.h"\nint main(int n, char **v) {{ free((Wave *)malloc({SIZE})); }}'  # noqa: E501
    waves(root, {"main.m": code})
    (root / "main.c").unlink()
    done = memshift(root, "apply", "-j1", *RENAME)
    assert "Not verified" in done.text
    assert "it was not compiled for macOS" in done.text


def test_an_apple_branch_is_compiled_for_macos(root):
    body = f"w = malloc_zone_malloc(malloc_default_zone(), {SIZE}); {USE} free(w);"
    program(root, body, "__APPLE__", "#include <TargetConditionals.h>\n#include <malloc/malloc.h>")
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "not-compile" not in done.text
    assert "compiled 2 units" in done.text


@pytest.mark.parametrize("name", ["window.c", "window.cpp"])
def test_unknown_types_of_missing_headers_are_guessed(root, bare_host, name):
    code = """
        #include <windows.h>
        #include <commctrl.h>
        #include "wave.h"
        struct Plot { HBRUSH brush; Wave *wave; };
        EXTERN_API void clear(struct Plot *plot) { free(plot->wave); }
        INT_PTR PASCAL paint(HDC context, struct Plot *plot, LPNMHDR header) {
            PAINTSTRUCT state;
            COLORREF *colours = NULL, last = RGB(0, 0, plot->wave->wData[0]);
            for (SHORT_INDEX i = 0; i < plot->wave->n; i++)
                LineTo(context, (COORDINATE)i, (COORDINATE)plot->wave->wData[i]);
            return SendMessage(state.window, WM_PAINT, 0, (LPARAM)(LPFLOAT *)plot->wave->wData);
        }
        """
    added = added_lines(waves(root, {name: code}))
    assert added.count("wave->samples") == 3
    assert "Wave_free(plot->wave)" in added


def test_a_guess_that_leaves_no_error_is_used(root, bare_host):
    body = f"w = malloc({SIZE}); w->wData[0] = (COLORREF)n; free(w);"
    assert "w->samples[0] = (COLORREF)n" in added_lines(program(root, body))


def test_a_name_of_the_projects_is_not_taken_for_a_guess(root, bare_host):
    code = '#include <windows.h>\n#include "generated.h"\nvoid drop(Wave *w) { free(w); }\n'
    assert "unread-code" in refusal(waves(root, {"window.c": code}))


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        (f"HANDLE h = HeapCreate(0, 0, 0); w = HeapAlloc(h, 0, {SIZE}); HeapDestroy(h);",
         "HeapDestroy"),
        (f"w = HeapReAlloc(GetProcessHeap(), 8, wave_new(1), {SIZE});", "flags of `HeapReAlloc`"),
        (f"w = GlobalLock(GlobalAlloc(2, {SIZE})); w->wData[0] = 1;", "made-from-buffer"),
        (f"w = VirtualAlloc(NULL, {SIZE}, 0x3000, 4); w->wData[0] = 1;", "made-from-buffer"),
        (f"w = malloc({SIZE}); WriteFile(0, w, {SIZE}, 0, 0);", "written-whole"),
        (f"w = malloc({SIZE}); n = _msize(w);", "`_msize`"),
        (f"w = malloc({SIZE}); n = ARRAYSIZE(w->wData);", "blocked"),
    ],
)  # fmt: skip
def test_what_windows_does_with_a_header_blocks(root, bare_host, body, finding):
    assert finding in refusal(program(root, body))


def test_field_offset_and_a_windows_user_data_convert(root, tmp_path):
    body = f"""
        w = HeapAlloc(GetProcessHeap(), 0, FIELD_OFFSET(Wave, wData[n]));
        {USE} printf("%d %d\\n", FIELD_OFFSET(Wave, wData), -1 < FIELD_OFFSET(Wave, wData));
        if (!n) {{
            SetWindowLongPtr(NULL, GWLP_USERDATA, (LONG_PTR)wave_new(1));
            free((void *)GetWindowLongPtr(NULL, GWLP_USERDATA));
        }}
        HeapFree(GetProcessHeap(), 0, w);
    """
    main = program(root, body, includes="#include <windows.h>") / "main.c"
    main.write_text(main.read_text() + f"Wave *wave_new(int n) {{ return malloc({SIZE}); }}\n")
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "memshift_free((void *)GetWindowLongPtr" in main.read_text()
    assert run_in_wine(tmp_path, main) == "0 16 1\n"


def test_sizes_hold_where_a_long_has_four_bytes(root, tmp_path):
    body = """
        w = malloc(sizeof(Wave) + (n - 1) * sizeof(float));
        w->wData[n - 1] = 1;
        printf("%d\\n", (int)(sizeof(Wave) - offsetof(Wave, wData)));
        free(w);
    """
    program(root, body, includes="#include <windows.h>")
    (root / "wave.h").write_text(HEADER.replace("int n;", "long n;").replace("double", "float"))
    assert memshift(root, "apply", "-j1", *RENAME).status == 0
    assert run_in_wine(tmp_path, root / "main.c").split() == ["4"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_converts_and_stays(root, encoding):
    code = '\ufeff#include "wave.h"\r\n/* \u6ce2\u0a0a */\r\n#ifndef A\r\ndouble f(Wave *w) { return w->wData[0]; }\r\n#else\r\ndouble g(Wave *w) { return w->wData[1]; }\r\n#endif\r\n'  # noqa: E501
    header = "\ufeff" + HEADER.replace("\n", "\r\n")
    waves(root, {"wide.c": code.encode(encoding), "wave.h": header.encode(encoding)})
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "not-compile" not in done.text
    assert (root / "wide.c").read_bytes() == code.replace("wData", "samples").encode(encoding)
    assert "double *samples;" in (root / "wave.h").read_bytes().decode(encoding)
    assert memshift(root, "undo").status == 0
    assert (root / "wide.c").read_bytes() == code.encode(encoding)


def test_a_patch_of_utf_16_applies(root):
    code = '\ufeff#include "wave.h"\r\n\r\ndouble f(Wave *w) { return w->wData[0]; }\r\n'
    waves(root, {"wide.c": code.encode("utf-16-le")})
    patch = memshift(root, "diff", "-j1", *RENAME).stdout
    subprocess.run(["git", "apply"], input=patch, cwd=root, check=True, capture_output=True)
    assert (root / "wide.c").read_bytes() == code.replace("wData", "samples").encode("utf-16-le")


@pytest.mark.parametrize("written", ["..\\Inc\\Wave.H", "../INC/wave.h", "inc\\wave.h"])
def test_an_include_resolves_as_on_windows(root, written):
    code = f'#include <sys\\types.h>\n#include "{written}"\n'
    code += "double f(Wave *w) { return w->wData[0]; }\n"
    waves(root, {"src/use.c": code, "inc/wave.h": HEADER})
    (root / "wave.h").unlink()
    done = memshift(root, "apply", "-j1", *RENAME)
    assert done.status == 0, done.text
    assert "compiled 2 units" in done.text
