/* Objects whose array is aligned inside the header's own block, wherever that block starts. */
#include "layouts.h"

static const size_t sizes[] = {0, 1, 63, 64, 5000};

/* Allocators promise a header only its own alignment, so each start is tried. */
static size_t next_start(size_t start) { return start < 256 ? start + 8 : start * 3 + 8; }

static void fits_at_any_start(const memshift_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t total = layout->old_offset + sizes[i], size = memshift_inline_size(layout, total);
        size_t padded = layout->flags & MEMSHIFT_PAD_64 ? memshift_round_size(sizes[i]) : sizes[i];
        CHECK(size == total + memshift_inline_room(layout) && (size - total) % 16 == 0);
        for (size_t start = 0; start <= alignment_of(layout); start = next_start(start)) {
            char *block = malloc(start + size), *header = block + start;
            CHECK(memshift_inline_place(layout, header) == header);
            size_t offset = memshift_inline_offset(layout, header);
            CHECK(header + offset == payload_of(layout, header));
            CHECK(offset >= layout->header_size && offset + padded <= size);
            CHECK(object_holds(layout, fill_object(layout, header, padded, 3), padded, 3));
            free(block);
        }
    }
}

/* As a realloc that always moves, to `start` bytes into a block of its own. */
static void resize_to(const memshift_layout *layout, size_t before, size_t after, size_t start)
{
    size_t old_size = memshift_inline_size(layout, layout->old_offset + before);
    size_t new_size = memshift_inline_size(layout, layout->old_offset + after);
    void *old = fill_object(layout, memshift_inline_place(layout, malloc(old_size)), before, 4);
    size_t offset = memshift_inline_offset(layout, old);
    char *block = malloc(start + new_size), *header = block + start;
    memcpy(header, old, old_size < new_size ? old_size : new_size);
    free(old);
    CHECK(memshift_inline_moved(layout, header, offset, layout->old_offset + after) == header);
    CHECK(object_holds(layout, header, before < after ? before : after, 4));
    free(block);
}

static void follows_its_block(const memshift_layout *layout)
{
    for (size_t start = 0; start <= alignment_of(layout); start = next_start(start)) {
        resize_to(layout, 300, 5000, start);
        resize_to(layout, 5000, 300, start);
        resize_to(layout, 300, 0, start);
    }
}

static void the_array_is_aligned_inside_its_block(void) { for_each_layout(fits_at_any_start); }
static void a_resize_keeps_the_array(void) { for_each_layout(follows_its_block); }

static void null_is_passed_through(void)
{
    const memshift_layout *layout = &tracked_wave;
    CHECK(memshift_inline_place(layout, NULL) == NULL && memshift_inline_offset(layout, NULL) == 0);
    CHECK(memshift_inline_moved(layout, NULL, 128, 500) == NULL);
    void *fresh = memshift_inline_moved(layout, malloc(memshift_inline_size(layout, 500)), 0, 500);
    CHECK(aligned_to(payload_of(layout, fresh), 128));
    free(fresh);
}

static void a_size_never_wraps(void)
{
    for (size_t below = 0; below <= 512; below++) {
        CHECK(memshift_inline_size(&tracked_wave, SIZE_MAX - below) == PTRDIFF_MAX);
        CHECK(memshift_inline_size(&tracked_wave, PTRDIFF_MAX - below) == PTRDIFF_MAX);
    }
}

TEST_MAIN(CASE(the_array_is_aligned_inside_its_block), CASE(a_resize_keeps_the_array),
          CASE(null_is_passed_through), CASE(a_size_never_wraps))
