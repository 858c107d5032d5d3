/* Objects that are placed so that their array starts on a boundary. */
#include "harness.h"

static const memshift_shift shifts[] = {
    {24, 0, 128, 0},
    {128, 0, 128, 0},
    {0, 2, 128, 0},
    {200, 0, 16, 0},
    {12, 1, 4096, MEMSHIFT_PAD_64},
    {40, 0, 128, MEMSHIFT_USM},
    {40, 3, 512, MEMSHIFT_USM},
    {48, 0, MEMSHIFT_PAGE, MEMSHIFT_MAPPED},
};
static const size_t lengths[] = {1, 63, 5000, 300000, 64, 0};

static size_t boundary(const memshift_shift *shift)
{
    return shift->memshift_alignment ? shift->memshift_alignment : page();
}

static bool is_placed(const char *object, const memshift_shift *shift)
{
    return object && aligned_to(object + shift->memshift_offset, boundary(shift));
}

static void allocates_and_frees(void)
{
    for (const memshift_shift *shift = shifts; shift < shifts + COUNT_OF(shifts); shift++)
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            size_t size = shift->memshift_offset + lengths[i];
            char *object = memshift_shifted_calloc(1, size, shift);
            CHECK(is_placed(object, shift) && is_zero(object, memshift_with_gaps(size, shift)));
            CHECK(memshift_usable_size(object) >= size);
            CHECK(memshift_usm_contains(object) == !!(shift->memshift_flags & MEMSHIFT_USM));
            fill(object, memshift_usable_size(object), 1);
            memshift_release(object); /* as another struct's deallocator does */
            memshift_free(object);
        }
}

static void any_realloc_keeps_the_shift(void)
{
    for (const memshift_shift *shift = shifts; shift < shifts + COUNT_OF(shifts); shift++) {
        size_t old = shift->memshift_offset + 8;
        char *object = malloc(old);
        fill(object, old, 2);
        for (size_t i = 0; i < COUNT_OF(lengths); i++) {
            size_t size = shift->memshift_offset + lengths[i] + 1;
            object = i % 3 == 0   ? memshift_shifted_realloc(object, size, shift)
                     : i % 3 == 1 ? memshift_realloc(object, size)
                                  : memshift_aligned_realloc(object, size);
            CHECK(is_placed(object, shift) && holds(object, old < size ? old : size, 2));
            fill(object, old = size, 2);
        }
        CHECK_FAILS(memshift_realloc(object, opaque_size(SIZE_MAX - 8)), ENOMEM);
        CHECK(holds(object, old, 2) && !memshift_realloc(object, 0));
        CHECK_FAILS(memshift_shifted_malloc(opaque_size(SIZE_MAX - 8), shift), ENOMEM);
        CHECK_FAILS(memshift_shifted_reallocarray(NULL, SIZE_MAX / 2, 4, shift), ENOMEM);
    }
}

static void fits_in_any_allocators_block(void)
{
    for (const memshift_shift *shift = shifts; shift < shifts + 5; shift++)
        for (size_t start = 0; start <= 256; start += 8) {
            size_t size = shift->memshift_offset + 100;
            size_t request = memshift_shifted_request(size, shift);
            char *pool = malloc(start + request), *block = pool + start;
            char *object = memshift_shifted_place(block, shift);
            CHECK(is_placed(object, shift));
            fill(object, memshift_with_gaps(size, shift), 3);
            CHECK(memshift_unshifted_size(object, size) == request);
            CHECK(memshift_unshift(object) == block);
            CHECK(memshift_unshift(object) == object && memshift_unshifted_size(object, 7) == 7);
            free(pool);
        }
    CHECK(!memshift_shifted_place(NULL, shifts) && !memshift_unshift(NULL));
    CHECK(memshift_shifted_request(SIZE_MAX - 8, shifts) == SIZE_MAX - 8);
}

static void a_stricter_alignment_goes_to_the_array(void)
{
    void *object = NULL;
    CHECK(memshift_shifted_posix_memalign(&object, 24, 100, shifts) == EINVAL && !object);
    CHECK(memshift_shifted_posix_memalign(&object, 2048, 100, shifts) == 0);
    CHECK(aligned_to((char *)object + shifts->memshift_offset, 2048));
    memshift_free(object);
    CHECK_FAILS(memshift_shifted_memalign(3, 100, shifts), EINVAL);
}

static void regions_start_on_boundaries(void)
{
    const memshift_shift *shift = &shifts[2];
    char *object = memshift_shifted_malloc(3, shift);
    CHECK(memshift_region(object, 0, shift) == object);
    CHECK(memshift_region(object + 1, 0, shift) == object + 128);
    CHECK(memshift_region(object + 2, 1, shift) == object + 256);
    object[256] = 1;
    memshift_free(object);
}

TEST_MAIN(CASE(allocates_and_frees), CASE(any_realloc_keeps_the_shift),
          CASE(fits_in_any_allocators_block), CASE(a_stricter_alignment_goes_to_the_array),
          CASE(regions_start_on_boundaries))
