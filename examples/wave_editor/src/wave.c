#include <stdlib.h>
#include <string.h>

#if defined(_WIN32)
#include <windows.h>
#elif defined(__APPLE__)
#include <malloc/malloc.h>
#endif

#include "wave.h"

Wave *MakeWave(const char *name, long points)
{
    size_t bytes = sizeof(Wave) + (points - 1) * sizeof(double);
    Wave *wave;

#if defined(_WIN32)
    wave = (Wave *)HeapAlloc(GetProcessHeap(), HEAP_ZERO_MEMORY, bytes);
#elif defined(__APPLE__)
    wave = (Wave *)malloc_zone_calloc(malloc_default_zone(), 1, bytes);
#else
    wave = (Wave *)calloc(1, bytes);
#endif
    if (wave) {
        wave->points = points;
        strncpy(wave->name, name, sizeof wave->name - 1);
    }
    return wave;
}

Wave *DuplicateWave(const Wave *source)
{
    Wave *copy = MakeWave(source->name, source->points);

    if (copy)
        memcpy(copy->wData, source->wData, source->points * sizeof(double));
    return copy;
}

void KillWave(Wave *wave)
{
#if defined(_WIN32)
    HeapFree(GetProcessHeap(), 0, wave);
#elif defined(__APPLE__)
    malloc_zone_free(malloc_default_zone(), wave);
#else
    free(wave);
#endif
}
