/* A page is the running system's, on the heap and off it. Prints its size. */
#include "../families.h"

int main(void)
{
    static MEMSHIFT_ALIGNED(MEMSHIFT_LARGEST_PAGE) char first[1];
    static MEMSHIFT_ALIGNED(MEMSHIFT_LARGEST_PAGE) char second[1];
    MEMSHIFT_ALIGNED(MEMSHIFT_LARGEST_PAGE) char automatic[1] = {0};
    void *arrays[] = {first, second, automatic, metal_malloc(1),
                      memshift_aligned_alloc(1, MEMSHIFT_PAGE), memshift_usm_alloc(1, MEMSHIFT_PAGE)};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        CHECK(aligned_to(opaque(arrays[i]), page()));
    printf("%zu\n", memshift_usable_size(arrays[3]));
    return 0;
}
