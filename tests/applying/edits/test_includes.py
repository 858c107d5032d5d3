"""In each table, `@` marks a request, and a line that starts with `+` is what must be added."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memshift.applying.edits import apply_changes
from memshift.core.model import Change, IncludeRequest

ADD = '+#include "memshift.h"\n'
ALONE = ADD + "+\n"
USE = "int x = @f();\n"
GUARD = "#ifndef A_H\n#define A_H\n"
A, B = "#include <a.h>\n", "#include <b.h>\n"

PLACES = {
    "after-the-last-include": A + B + ADD + "\n" + USE,
    "not-after-a-later-include": A + ADD + USE + B,
    "no-includes": ALONE + USE,
    "below-the-licence": "/* Copyright\n * Us */\n\n" + ALONE + "/* about x */\n" + USE,
    "below-line-comments": "// a.c\n// does things\n\n" + ALONE + USE,
    "below-a-licence-with-no-gap": "// SPDX-License-Identifier: MIT\n" + ALONE + USE,
    "above-a-doc-comment": ALONE + "/* about x */\n" + USE,
    "comment-that-ends-beside-code": ALONE + "/* Copyright\n */ " + USE + "/* x */\n",
    "in-the-guard": GUARD + "\n" + ALONE + USE + "#endif\n",
    "in-a-defined-guard": "#if !defined(A_H)\n#define A_H 1\n" + ALONE + USE + "#endif\n",
    "in-the-guard-after-includes": GUARD + A + ADD + USE + "#endif\n",
    "in-the-guard-despite-an-include-above": A + GUARD + ALONE + USE + "#endif\n",
    "pragma-once": "#pragma once\n" + ALONE + USE,
    "below-gnu-source": "#define _GNU_SOURCE\n" + ALONE + USE,
    "below-guarded-gnu-source": "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n" + ADD + USE,
    "below-optional-config": '#ifdef HAVE_CONFIG_H\n#include "config.h"\n#endif\n' + ADD + USE,
    "below-optional-includes": A + "#if W\n" + B + "#else\n" + A + "#endif\n" + ADD + USE,
    "not-below-a-branch-full-of-code": A + ADD + "#if W\n" + B + "int w;\n#endif\n" + USE,
    "in-a-branch-that-holds-all": "#if W\n" + A + ADD + USE + USE + "#endif\n",
    "not-in-a-branch-that-holds-some": A + ADD + "#if W\n" + B + USE + "#else\n" + USE + "#endif\n",
    "not-in-the-other-branch": A + "#if W\n" + B + "#else\n" + ALONE + USE + "#endif\n",
    "not-in-an-enum": A + ADD + 'enum {\n#include "names.def"\n};\n' + USE,
    "not-in-an-initialiser": A + ADD + 'char s[] =\n#include "text.inc"\n;\n' + USE,
    "not-in-a-function": A + ADD + 'void g() {\nh();\n#include "body.inc"\n' + USE + "}\n",
    "not-before-a-declarator": A + ADD + 'struct {int a;}\n#include "name.inc"\n;\n' + USE,
    "not-in-a-namespace": A + ADD + "namespace n {\n" + B + USE + "}\n",
    "not-in-a-comment": A + ADD + "/*\n" + B + "*/\n" + USE,
    "not-in-a-continued-comment": A + ADD + "// \\\n" + B + USE,
    "not-in-a-raw-string": A + ADD + 'auto s = R"x(";\n' + B + ')x";\n' + USE,
    "not-in-a-trailing-comment": "#include <a.h> /* one\ntwo */\n" + ADD + USE,
    "not-in-a-continued-line": "#include \\\n<a.h>\n" + ADD + USE,
    "extern-c": '#ifdef __cplusplus\nextern "C" {\n#endif\n' + A + ADD + USE,
    "begin-decls": "G_BEGIN_DECLS\n" + A + ADD + USE,
    "braces-in-literals": "char a = '{', *b = \"{\";\n" + A + ADD + USE,
    "brace-opened-by-both-branches": "#if A\nf() {\n#else\ng() {\n#endif\n}\n" + A + ADD + USE,
    "prose-in-if-0": "#if 0\nit's { here\n#endif\n" + A + ADD + USE,
    "macro-body": A + ADD + "#define NEW(n) \\\n  @f(n)\n" + B,
    "macro-above-gnu-source": "#define NEW @f()\n#define _GNU_SOURCE\n" + A + ADD + "int x;\n",
    "macro-for-the-next-header": A + ADD + '#define LIB_ALLOC @f\n#include "lib.h"\n',
    "macro-default": ALONE + "#ifndef NEW\n#define NEW @f\n#endif\n",
    "already-there": A + '#include "memshift.h"\n' + USE,
    "already-there-in-brackets": "# include <memshift.h>\n#if A\n" + USE + "#endif\n",
    "already-there-below-the-macro": "#define NEW @f()\n" + A + '#include "memshift.h"\n',
    "there-in-each-branch": "#if A\n{0}#else\n{0}#endif\n".format('#include "memshift.h"\n' + USE),
    "there-only-in-a-branch": '#if A\n#include "memshift.h"\n#endif\n' + ADD + USE,
    "there-only-in-a-comment": A + ADD + '// #include "memshift.h"\n' + USE,
    "there-too-late": A + ADD + USE + '#include "memshift.h"\n',
}


def included(marked):
    source = marked.replace(b"@", b"")
    offsets = [found.start() - k for k, found in enumerate(re.finditer(b"@", marked))]
    requests = tuple(IncludeRequest("a.c", offset) for offset in offsets)
    return apply_changes({"a.c": source}, [Change("c", "a.c", 1, (), requests)]).get("a.c", source)


@pytest.mark.parametrize(
    ("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")], ids=["lf", "bom-crlf", "cr"]
)
@pytest.mark.parametrize("name", PLACES)
def test_place(name, bom, line_end):
    def encoded(text):
        return (bom + text.replace("\n", line_end)).encode()

    before = re.sub(r"(?m)^\+.*\n", "", PLACES[name])
    after = encoded(re.sub(r"(?m)^\+", "", PLACES[name]))
    assert included(encoded(before)) == after.replace(b"@", b"")
    assert included(after) == after.replace(b"@", b"")


def test_a_file_that_ends_without_a_newline_still_does():
    result = included(b"#define NEW @f()\n#include <a.h>")
    assert result == b'#define NEW f()\n#include <a.h>\n#include "memshift.h"'


LINES = [A, GUARD, "#if A\n", "#else\n", "#endif\n", "{\n", "}\n", "int a;\n", "/* c */\n", "\n"]


@given(st.lists(st.sampled_from([*LINES, USE, "#define M @f()\n"]), max_size=12))
def test_one_include_serves_every_request(lines):
    once = included("".join([*lines, USE]).encode())
    assert once.count(b"memshift.h") == 1
    assert included(once.replace(b"f()", b"@f()")) == once
