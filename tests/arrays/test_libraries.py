"""What the descriptions of libraries let through, and what they still block."""

import json

import pytest

from harness import memshift

PROGRAM = """
#include <stdlib.h>
#include <cblas-netlib.h>
#include <mpi.h>
#include <zlib.h>
void copy_bytes(const unsigned char *from, int count);
void split_at(char **rest, char *text);
struct wave { int n; char name[8]; float gain; int flags; float data[1]; };
static void use(struct wave *w, size_t size, float *out) { %s; }
int main(void) {
    size_t size = sizeof(struct wave) + 9 * sizeof(float);
    struct wave *w = calloc(1, size);
    float out[64];
    use(w, size, out);
    free(w);
}
"""
CONFIG = """
include_dirs = ["/opt/library-headers"]
functions."copy_*" = { vectors = true }
functions.split_at = { points = [0, 1] }
"""


@pytest.mark.parametrize(
    ("call", "converts"),
    [
        ("cblas_sscal(w->n, w->gain, w->data, 1)", True),
        ("MPI_Bcast(w->data, w->n, MPI_FLOAT, 0, MPI_COMM_WORLD)", True),
        ("MPI_Comm_rank(MPI_COMM_WORLD, &w->n); MPI_Comm_set_name(0, w->name)", True),
        ("crc32(0, (const Bytef *)w->name, sizeof w->name)", True),
        ("cblas_scopy(size / 4, (float *)w, 1, out, 1)", False),
        ("MPI_Bcast(w, size, MPI_BYTE, 0, MPI_COMM_WORLD)", False),
        ("crc32(0, (const Bytef *)w, size)", False),
        ("void *p = out[0] ? (void *)w : out; copy_bytes(p, size)", False),
        ("char *rest; split_at(&rest, (char *)w->data); out[0] = rest[20]", True),
        ("char *rest; split_at(&rest, w->name); out[0] = *(float *)(rest + 16)", False),
    ],
)
def test_a_library_may_have_the_array_but_not_the_whole_object(tmp_path, call, converts):
    (tmp_path / "wave.c").write_text(PROGRAM % call)
    (tmp_path / "memshift.toml").write_text(CONFIG)
    (array,) = json.loads(memshift(tmp_path, "scan", "-j1", "--format", "json").stdout)["arrays"]
    assert (array["status"] == "convertible") == converts, array["blockers"]
