#include <stdio.h>
#include "wave.h"

int main(void)
{
    Wave *wave = wave_new(1000);
    double sum = 0;
    long i;
    if (!wave)
        return 1;
    wave_record(wave, 1);
    wave_calibrate(wave);
    for (i = 0; i < wave->count; i++)
        sum += wave->samples[i];
    printf("mean of %ld calibrated samples: %.15f\n", wave->count, sum / wave->count);
    wave_free(wave);
    return 0;
}
