#include <math.h>
#include <stdint.h>
#include "wave.h"

#define TURN 6.283185307179586

static double power_at(const Wave *signal, long frequency)
{
    double real = 0, imaginary = 0;
    long i;
    for (i = 0; i < signal->npnts; i++) {
        real += POINT(signal, i) * cos(TURN * frequency * i / signal->npnts);
        imaginary -= POINT(signal, i) * sin(TURN * frequency * i / signal->npnts);
    }
    return real * real + imaginary * imaginary;
}

int main(void)
{
    Wave *signal = wave_make("signal", 256), *power;
    FILE *file = tmpfile();
    long i, strongest = 0;
    if (!signal || !file)
        return 1;
    for (i = 0; i < signal->npnts; i++)
        signal->wData[i] = sin(TURN * 5 * i / 256) + 0.5 * sin(TURN * 31 * i / 256);

    power = wave_duplicate(signal);
    if (!power)
        return 1;
    for (i = 0; i < power->npnts; i++) {
        power->wData[i] = power_at(signal, i);
        if (i < power->npnts / 2 && power->wData[i] > power->wData[strongest])
            strongest = i;
    }
    printf("strongest frequency: %ld\n", strongest);
    printf("data starts %lu bytes past a 4096-byte boundary\n",
           (unsigned long)((uintptr_t)power->wData % 4096));

    if (!wave_save(power, file) || fclose(file) != 0)
        return 1;
    wave_kill(power);
    wave_kill(signal);
    return 0;
}
