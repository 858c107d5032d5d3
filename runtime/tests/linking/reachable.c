/* A libc block that only a USM block points to. With an argument, leaks a tracked object. */
#include "memshift.h"

#include <stdlib.h>

typedef struct { long length; char *data; } text;

static void **volatile root;
static void *volatile object;

int main(int argc, char **argv)
{
    static const memshift_layout layout = MEMSHIFT_LAYOUT(text, data, 8, 128, MEMSHIFT_TRACKED);
    (void)argv;
    root = memshift_usm_malloc(sizeof *root);
    *root = malloc(55);
    for (int i = 1; i < argc; i++)
        object = memshift_object_malloc(&layout, 8 + 777);
    object = NULL;
    return 0;
}
