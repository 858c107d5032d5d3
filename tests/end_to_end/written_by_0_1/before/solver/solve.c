#include <stdlib.h>
#include "../shapes.h"

float solve(int n)
{
    float *work = calloc(n, sizeof *work), last;
    work[n - 1] = 2.5f;
    last = work[n - 1];
    free(work);
    return last;
}
