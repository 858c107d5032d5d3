"""A unit reads the same whether or not its opening directives are precompiled."""

import pytest

from app.sample import write
from memshift.csource.tree import SourceTree
from memshift.frontend import pool
from memshift.frontend.unit import Request

COMMON = """\
#ifndef COMMON_H
#define COMMON_H
#include <stdlib.h>
typedef struct handle handle;
struct owner { handle *own; };
handle *open_handle(void);
static inline void release(void *item) { free(item); }
static inline void close_handle(handle *each) { release(each); }
static inline int unused(void) { return 1; }
static inline void drop(int **number) { free(*number); }
static const size_t sizes[] = {sizeof(struct owner)};
#ifdef WIDE
typedef long number;
#else
typedef int number;
#endif
#undef WIDE
#endif
"""
UNIT = """\
/* A licence. */
#define WIDE
#include "common.h"
%s
#ifdef WIDE
#error the header has undefined it
#endif
void work%d(handle *each) { close_handle(each); }
"""
BODIES = [
    "struct handle { int n; number data[]; };",
    "struct handle { char other; };",
    "void scoped(void) { __attribute__((cleanup(drop))) int *n = malloc(4); drop(&n); n = 0; }",
    '#include "common.h"',
    "missing broken;",
]


def read(tree, requests):
    readers = pool.Readers(tree, 1, uses_cache=False)
    try:
        return readers.read(requests)
    finally:
        readers.close()


def facts(reading):
    return {
        "functions": [(each.symbol, each.site, each.digest) for each in reading.functions],
        "records": [each for each in reading.records if not each.site.path.startswith("/")],
        "deferred": {path: sorted(spans) for path, spans in reading.deferred.items()},
        **{
            name: getattr(reading, name)
            for name in ("names", "prototypes", "skipped", "outside", "problems", "understood")
        },
    }


@pytest.mark.parametrize("header", [COMMON, COMMON + "unknown type;\n"], ids=["sound", "broken"])
def test_a_shared_prefix_changes_no_reading(tmp_path, monkeypatch, header):
    files = {f"src/{index}.c": UNIT % (body, index) for index, body in enumerate(BODIES)}
    requests = [Request(path, ("-x", "c")) for path in files]
    files["src/common.h"] = header
    tree = SourceTree(write(tmp_path, files), {path: text.encode() for path, text in files.items()})
    assert len(pool.shared_prefixes(tree, requests)) == len(requests)
    with_prefix = read(tree, requests)
    monkeypatch.setattr(pool, "shared_prefixes", lambda *_: {})
    assert list(map(facts, with_prefix)) == list(map(facts, read(tree, requests)))
