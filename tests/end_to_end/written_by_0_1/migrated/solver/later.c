#include <stdlib.h>

float later(void)
{
    float *scratch = calloc(4, sizeof *scratch), first = scratch[0];
    free(scratch);
    return first;
}
