#include <math.h>
#include <stdlib.h>
#include "wave.h"

Wave *wave_new(long count)
{
    Wave *wave = malloc(sizeof(Wave) + (count - 1) * sizeof(double));
    if (wave)
        wave->count = count;
    return wave;
}

void wave_free(Wave *wave)
{
    free(wave);
}

static double next_reading(unsigned *state)
{
    *state = *state * 1664525u + 1013904223u;
    return *state / 4294967296.0;
}

void wave_record(Wave *wave, unsigned seed)
{
    long i;
    wave->gain = 1 + next_reading(&seed);
    wave->offset = next_reading(&seed);
    for (i = 0; i < wave->count; i++)
        wave->samples[i] = next_reading(&seed);
}

/* fma rounds once on every processor, so results can be compared exactly. */
void wave_calibrate(Wave *wave)
{
    long i;
    for (i = 0; i < wave->count; i++)
        wave->samples[i] = fma(wave->gain, wave->samples[i], wave->offset);
}
