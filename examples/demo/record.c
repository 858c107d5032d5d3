#include <stdlib.h>
#include "wave.h"

/* This struct's bytes are the file format, so its array has to stay where it is. */
struct record {
    int count;
    float values[1];
};

static int put(const void *bytes, size_t size, FILE *file)
{
    return fwrite(bytes, size, 1, file) == 1;
}

int wave_save(const Wave *wave, FILE *file)
{
    size_t bytes = sizeof(struct record) + (wave->npnts - 1) * sizeof(float);
    struct record *record = malloc(bytes);
    int i, saved;
    if (!record)
        return 0;
    record->count = (int)wave->npnts;
    for (i = 0; i < record->count; i++)
        record->values[i] = (float)wave->wData[i];
    saved = put(record, bytes, file) && put("\n", 1, file);
    free(record);
    return saved;
}
