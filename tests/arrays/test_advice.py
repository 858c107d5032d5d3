"""The config that a finding suggests is enough to convert the struct."""

import pytest

import memshift

PROGRAM = """\
#include <stddef.h>
#include <stdlib.h>
struct object { struct object *next; int kind; };
struct text { struct object base; char bytes[1]; };
struct pair { struct object base; long first, second; };
static struct object *all;
static size_t used;

static struct object *object_new(int kind, size_t size) {
    struct object *object = malloc(size);
    used += size;
    object->kind = kind;
    object->next = all;
    return all = object;
}

static void (*release)(void *) = free;
static void object_free(void *block, size_t size) { release(block); used -= size; }

int main(int argc, char **argv) {
    struct text *text = (struct text *)object_new(argc, offsetof(struct text, bytes) + argc);
    struct pair *pair = (struct pair *)object_new(0, sizeof *pair);
    text->bytes[argc - 1] = argv[0][0];
    pair->second = 1;
    while (all) {
        struct object *object = all;
        all = object->next;
        if (object->kind)
            object_free((struct text *)object, offsetof(struct text, bytes) + object->kind);
        else
            object_free(object, sizeof(struct pair) * ((struct pair *)object)->second);
    }
    return (int)used;
}
"""


def test_an_inline_array_in_a_collector_that_counts_is_given_its_config(tmp_path):
    (tmp_path / "main.c").write_text(PROGRAM)
    options = memshift.Options(arrays=["text.bytes"], layout="inline", jobs=1)
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    assert blocker.code == "counted-allocation"
    config = blocker.remedy.splitlines()[1:]
    assert config == [
        *("[allocators.object_new]", "size = 1"),
        *("[deallocators.object_free]", "block = 0", "size = 1"),
    ]
    (tmp_path / "memshift.toml").write_text("\n".join(config))
    result = memshift.diff(tmp_path, options)
    assert not result.arrays[0].blockers
    assert result.patch


def test_a_call_that_hides_the_size_does_not_take_it_from_the_config(tmp_path):
    last = "    return (int)used;"
    more = "    if (argc > 9) object_free(text, 64);\n"
    program = PROGRAM.replace(last, more + last).replace(
        "offsetof(struct text, bytes) + object->kind", "(size_t)object->kind"
    )
    (tmp_path / "main.c").write_text(program)
    options = memshift.Options(arrays=["text.bytes"], layout="inline", jobs=1)
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    assert blocker.remedy.endswith("[deallocators.object_free]\nblock = 0\nsize = 1")


COUNTING = """\
#include <stdlib.h>
struct text { long length; char bytes[]; };
static size_t used;
static void *take(size_t size) { used += size; return malloc(size); }
static void give(void *block, size_t size) { used -= size; free(block); }
int main(int argc, char **argv) {
    struct text *text = take(sizeof *text + argc);
    text->bytes[0] = argv[0][0];
    give(text, sizeof *text + argc);
    return (int)used;
}
"""


def test_counting_wrappers_are_declared_in_pairs_for_an_inline_array(tmp_path):
    (tmp_path / "main.c").write_text(COUNTING)
    options = memshift.Options(arrays=["text.bytes"], layout="inline", jobs=1)
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    config = blocker.remedy.splitlines()[1:]
    assert config == [
        "[allocators.take]",
        "size = 0",
        "[deallocators.give]",
        "block = 0",
        "size = 1",
    ]
    (tmp_path / "memshift.toml").write_text("\n".join(config[:2]))
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    assert blocker.remedy.splitlines()[1:] == config[2:]
    (tmp_path / "memshift.toml").write_text("\n".join(config))
    assert not memshift.diff(tmp_path, options).arrays[0].blockers


ARENA = """\
#include <stdlib.h>
struct vec { int n; int data[]; };
static char room[4096], *top = room;
static void *kept[4];
static int count;
static void *take(size_t size) { %s top += size; return top - size; }
static void keep(void *item) { kept[count++] = item; }
static void put(void *item) { if (item) keep(item); }
int main(int argc, char **argv) {
    struct vec *v = take(sizeof *v + argc * sizeof(int));
    v->data[0] = argv[0][0];
    put(v);
    return kept[0] == NULL;
}
"""


@pytest.mark.parametrize("reuse", ["", "if (count) return kept[--count];"])
def test_a_container_is_taken_for_a_deallocator_only_if_the_allocator_empties_it(tmp_path, reuse):
    (tmp_path / "main.c").write_text(ARENA % reuse)
    options = memshift.Options(arrays=["vec.data"], jobs=1)
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    assert ("[deallocators.put]" in blocker.remedy) == bool(reuse)


def test_the_free_that_is_given_the_struct_itself_is_the_one_to_declare(tmp_path):
    more = """\
static void pool_free(void *block) { top = *(char *)block ? block : top; }
static void delete_notes(void *owner) { count = *(char *)owner; }
int main(int argc, char **argv) {"""
    program = (ARENA % "").replace("int main(int argc, char **argv) {", more)
    program = program.replace("put(v);", "put(v), delete_notes(kept[0]), pool_free(v);")
    (tmp_path / "main.c").write_text(program)
    options = memshift.Options(arrays=["vec.data"], jobs=1)
    (blocker,) = memshift.diff(tmp_path, options).arrays[0].blockers
    assert "[deallocators.pool_free]" in blocker.remedy
    assert "delete_notes" not in blocker.remedy


def test_a_struct_that_does_not_parse_is_named(tmp_path):
    text = "struct plain { char a[SIZE]; int b; };\nstruct wave { char a[SIZE]; double b[]; };\n"
    (tmp_path / "main.c").write_text(text)
    notes = memshift.scan(tmp_path, memshift.Options(jobs=1)).notes
    (note,) = (each for each in notes if each.code == "unread-struct")
    assert note.line == 2
    assert "undeclared identifier 'SIZE'" in note.message
