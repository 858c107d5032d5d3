#include <stdlib.h>
#include <string.h>
#include "wave.h"

Wave *wave_make(const char *name, long npnts)
{
    Wave *wave = calloc(1, WAVE_BYTES(npnts));
    if (!wave)
        return NULL;
    strncpy(wave->name, name, sizeof wave->name - 1);
    wave->npnts = npnts;
    return wave;
}

Wave *wave_duplicate(const Wave *from)
{
    size_t bytes = WAVE_BYTES(from->npnts);
    Wave *copy = malloc(bytes);
    if (copy)
        memcpy(copy, from, bytes);
    return copy;
}

void wave_kill(Wave *wave)
{
    free(wave);
}
