#ifndef WAVE_H
#define WAVE_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Wave {
    long points;
    char name[WAVE_NAME_LENGTH];
    double wData[1];
} Wave;

Wave *MakeWave(const char *name, long points);
Wave *DuplicateWave(const Wave *source);
void KillWave(Wave *wave);

void SmoothWave(Wave *wave);
double WaveSum(const Wave *wave);

/* Each platform has its own. */
void ShowWave(Wave *wave);

#ifdef __cplusplus
}
#endif

#endif
