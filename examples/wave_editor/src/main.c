#include <stdint.h>
#include <stdio.h>

#include "wave.h"

#if !defined(_WIN32) && !defined(__APPLE__)
void ShowWave(Wave *wave)
{
    printf("%s starts at %g\n", wave->name, wave->wData[0]);
}
#endif

int main(void)
{
    Wave *wave = MakeWave("sawtooth", 1000);
    long point;

    if (!wave)
        return 1;
    for (point = 0; point < wave->points; point++)
        wave->wData[point] = point % 8 + 1;
    SmoothWave(wave);
    ShowWave(wave);
    printf("sum %g\n", WaveSum(wave));
    printf("offset in its page %d\n", (int)((uintptr_t)wave->wData % 4096));
    KillWave(wave);
    return 0;
}
