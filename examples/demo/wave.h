#ifndef WAVE_H
#define WAVE_H
#include <stddef.h>
#include <stdio.h>

typedef struct Wave {
    char name[16];
    long npnts;
    double wData[1]; /* really npnts long */
} Wave;

#define WAVE_BYTES(n) (sizeof(Wave) + ((n) - 1) * sizeof(double))
#define POINT(w, i) ((w)->wData[i])

Wave *wave_make(const char *name, long npnts);
Wave *wave_duplicate(const Wave *from);
void wave_kill(Wave *wave);
int wave_save(const Wave *wave, FILE *file);
#endif
