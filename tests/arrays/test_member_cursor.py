"""A cursor into a member blocks far from the struct, so the remedy has to name the member."""

from harness import memshift

PROGRAM = """#include <stdlib.h>
struct reader { unsigned char *at; };
struct codec {
    int n;
    unsigned char packet[64];%s
    int samples[];
};
static int take(struct reader *r) { int byte = *r->at; r->at += byte; return byte; }
int main(void) {
    struct codec *c = calloc(1, sizeof *c + 8);
    struct reader r = { c->packet };
    c->samples[1] = take(&r) + take(&r);
    free(c);
}
"""


def test_the_remedy_names_the_member_and_works(tmp_path):
    (tmp_path / "a.c").write_text(PROGRAM % "")
    blocked = memshift(tmp_path, "diff", "-j1", "--array", "codec.samples")
    assert blocked.status == 3
    assert "If every pointer into `packet` stays in it" in blocked.text
    (tmp_path / "a.c").write_text(PROGRAM % " // memshift: trust")
    assert memshift(tmp_path, "diff", "-j1", "--array", "codec.samples").status == 1
