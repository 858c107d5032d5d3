/* Calibrates migrated waves on a device, and checks their placement and their numbers. */
#include <stdint.h>

#include "compare.h"
#include "device.h"
#include "memshift.h"

enum { GPU_CACHE_LINE = 128 };

/* PoCL reads any host memory at any offset, so right numbers alone would not show this. */
static void require_shareable(const Wave *wave)
{
    unsigned excess = (uintptr_t)wave->samples % GPU_CACHE_LINE;
    REQUIRE(excess == 0, "the samples start %u bytes into a cache line", excess);
    REQUIRE(memshift_usm_contains(wave->samples), "the samples are outside the USM heap");
    REQUIRE(memshift_usm_contains(wave), "the header is outside the USM heap");
}

static Wave *recorded_wave(long count)
{
    Wave *wave = wave_new(count);
    REQUIRE(wave, "no room for %ld samples", count);
    wave_record(wave, (unsigned)count);
    return wave;
}

static void check_wave_of(long count)
{
    Wave *on_device = recorded_wave(count), *on_cpu = recorded_wave(count);
    require_shareable(on_device);
    require_shareable(on_cpu);

    /* The CPU writes between the kernels, so a stale copy on either side would show. */
    device_calibrate(on_device);
    wave_calibrate(on_device);
    device_calibrate(on_device);
    for (int pass = 0; pass < 3; pass++)
        wave_calibrate(on_cpu);

    require_same_samples(on_device, on_cpu);
    printf("%8ld samples at %p: aligned, shared, equal to the CPU's\n", count,
           (void *)on_device->samples);
    wave_free(on_device);
    wave_free(on_cpu);
}

int main(void)
{
    /* The last is too large for the heap's first chunk, which holds its header. */
    static const long counts[] = {1, 17, 1000, 1000003};
    const char *device = device_open();
    printf("%s, through the %s provider\n", device, memshift_provider());
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_wave_of(counts[i]);
    device_close();
    return 0;
}
