/* The openmp provider. Build with clang -fopenmp -fopenmp-targets=... */
#include "wave_list.h"

#include <omp.h>

static void target_region_follows_stored_pointers(void)
{
    CHECK(memshift_use_provider("openmp") == 0 && provider_is("openmp"));
    node *list = make_list();
#pragma omp target is_device_ptr(list)
    for (node *n = list; n; n = n->next)
        for (long i = 0; i < n->length; i++)
            n->data[i] *= 2;
    check_doubled_and_free(list);
}

static void random_operations(void)
{
    CHECK(memshift_use_provider("openmp") == 0);
    exercise_usm_heap();
}

static void the_host_is_no_offload_device(void)
{
    omp_set_default_device(omp_get_initial_device());
    CHECK(memshift_use_provider("openmp") == ENODEV);
    CHECK(strstr(memshift_provider_error(), "no offload device"));
}

TEST_MAIN(CASE(target_region_follows_stored_pointers), CASE(random_operations),
          CASE(the_host_is_no_offload_device))
