#include <stdlib.h>
#include "../shapes.h"
#include "memshift.h"

float solve(int n)
{
    float *work = memshift_usm_calloc(n, sizeof *work), last;
    work[n - 1] = 2.5f;
    last = work[n - 1];
    memshift_free(work);
    return last;
}
