/* Structs that gained a member after their conversion, which the old offset does not count. */
#include "twins.h"

typedef struct { int64_t length; char added; char *data; } grown;
typedef struct { int length; int added; char *data; } filled_in;
typedef struct { int length; char *data; } padded;

static const memshift_layout grown_layout = LAYOUT_OF(grown, length, char, 0);
static const memshift_layout filled_in_layout = LAYOUT_OF(filled_in, length, char, 0);
static const memshift_layout padded_layout = LAYOUT_OF(padded, length, char, 0);

static void *dirty(void *old, size_t size)
{
    static int byte;
    (void)old;
    return memset(malloc(size), ++byte, size);
}

static void copies_and_clears(const memshift_layout *layout, size_t added)
{
    size_t total = layout->old_offset + 5;
    char *from = filled_object(layout, 5, 1), *to = memshift_object_calloc(layout, 1, total);
    from[added] = 7;
    memshift_object_memmove(layout, to, from, layout->old_offset - 1);
    CHECK(to[added] == 0);
    memshift_object_memmove(layout, to, from, total);
    CHECK(to[added] == 7 && object_holds(layout, to, 5, 1));
    memshift_object_memset(layout, to, 0, layout->old_offset);
    CHECK(to[added] == 0 && holds(payload_of(layout, to), 5, 1));
    memshift_object_assign(layout, to, from, layout->old_offset);
    CHECK(to[added] == 7);
    memshift_object_free(layout, from);
    memshift_object_free(layout, to);
}

static void an_added_member_is_copied_and_cleared(void)
{
    copies_and_clears(&grown_layout, offsetof(grown, added));
    copies_and_clears(&filled_in_layout, offsetof(filled_in, added));
}

static void an_added_member_is_compared_without_its_padding(void)
{
    const memshift_layout *layout = &grown_layout;
    grown *objects[] = {
        memshift_object_malloc(layout, 9),
        twin(layout, dirty, NULL, 1, 0),
        memshift_inline_place(layout, dirty(NULL, memshift_inline_size(layout, 9))),
    };
    for (size_t i = 0; i < COUNT_OF(objects); i++)
        objects[i]->length = 1, objects[i]->added = 2, objects[i]->data[0] = 3;
    CHECK(memshift_object_memcmp(layout, objects[0], objects[1], 9) == 0);
    CHECK(memshift_object_memcmp(layout, objects[0], objects[2], 9) == 0);
    objects[1]->added++;
    CHECK(memshift_object_memcmp(layout, objects[0], objects[1], 9) < 0);
    memshift_object_free(layout, objects[0]);
    memshift_object_free(layout, objects[1]);
    free(objects[2]);
}

static void the_padding_before_the_pointer_is_not_compared(void)
{
    padded a, b;
    char element = 3;
    memset(&a, 1, sizeof a);
    memset(&b, 2, sizeof b);
    a.length = b.length = 1;
    a.data = b.data = &element;
    CHECK(memshift_object_memcmp(&padded_layout, &a, &b, 5) == 0);
}

static void a_resize_keeps_an_added_member(void)
{
    const memshift_layout *layout = &grown_layout;
    grown *object = memshift_object_malloc(layout, 9);
    object->added = 7;
    object = memshift_object_realloc(layout, twin(layout, realloc, object, 500, 0), 90000);
    CHECK(object->added == 7);
    memshift_object_free(layout, object);

    object = memshift_inline_place(layout, malloc(memshift_inline_size(layout, 9)));
    object->added = 7;
    size_t offset = memshift_inline_offset(layout, object);
    object = realloc(object, memshift_inline_size(layout, 900));
    CHECK(memshift_inline_moved(layout, object, offset, 900) == object && object->added == 7);
    CHECK(memshift_inline_place(layout, object) == object && object->added == 7);
    free(object);
}

typedef struct { int length; char *data; short behind; } reordered;

static const memshift_layout reordered_layout =
    MEMSHIFT_LAYOUT(reordered, data, sizeof(reordered), 128, MEMSHIFT_SPARE(3));
MEMSHIFT_DEFINE_ALLOC_ZEROED(reordered_new, reordered, reordered_layout)
MEMSHIFT_DEFINE_COPY(reordered_copy, reordered_layout)
MEMSHIFT_DEFINE_FILL(reordered_fill, reordered_layout)
MEMSHIFT_DEFINE_FREE(reordered_free, reordered_layout)

static void a_member_behind_the_pointer_is_copied_and_cleared(void)
{
    reordered *from = reordered_new(2), *to = reordered_new(2);
    from->behind = 7;
    strcpy(from->data, "four");
    reordered_copy(to, from, 2);
    CHECK(to->behind == 7 && to->data != from->data && !strcmp(to->data, "four"));
    reordered_fill(to, 0, 0);
    CHECK(to->behind == 0 && !memcmp(to->data, "\0\0\0r", 5));
    reordered_free(from);
    reordered_free(to);
}

TEST_MAIN(CASE(an_added_member_is_copied_and_cleared),
          CASE(a_member_behind_the_pointer_is_copied_and_cleared),
          CASE(an_added_member_is_compared_without_its_padding),
          CASE(the_padding_before_the_pointer_is_not_compared),
          CASE(a_resize_keeps_an_added_member))
