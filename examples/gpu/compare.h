#ifndef COMPARE_H
#define COMPARE_H
#include "require.h"
#include "wave.h"

static inline void require_same_samples(const Wave *on_device, const Wave *on_cpu)
{
    for (long i = 0; i < on_cpu->count; i++)
        REQUIRE(on_device->samples[i] == on_cpu->samples[i],
                "sample %ld of %ld is %.17g, but the CPU has %.17g", i, on_cpu->count,
                on_device->samples[i], on_cpu->samples[i]);
}

#endif
