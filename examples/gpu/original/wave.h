#ifndef WAVE_H
#define WAVE_H

typedef struct Wave {
    double gain;
    double offset;
    long count;
    double samples[1];
} Wave;

Wave *wave_new(long count);
void wave_free(Wave *wave);

/* Fills the wave with readings, and sets the gain and offset that correct them. */
void wave_record(Wave *wave, unsigned seed);
void wave_calibrate(Wave *wave);

#endif
