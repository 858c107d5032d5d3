#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "shapes.h"

MEMSHIFT_INLINE void *row_calloc(size_t count, size_t size)
{
    return memshift_inline_place(&row_layout, calloc(1, memshift_inline_size(&row_layout, memshift_product(count, size))));
}

int main(void)
{
    Wave *w = wave_new(4);
    struct label *l = label_alloc(3);
    struct row *r = row_calloc(1, ROW_OLD_SIZE + 2 * sizeof(float));
    struct packet *p = malloc(sizeof *p + 1);
    strcpy(l->text, "ok");
    l = label_resize(l, 100);
    r->cells[1] = solve(8);
    p->bytes[0] = 'p';
    printf("%g %s %g %c\n", w->samples[3], l->text, r->cells[1], p->bytes[0]);
    printf("%d\n", (int)((size_t)&w->samples[0] % 128 + (size_t)&r->cells[0] % 64));
    free(p);
    free(r);
    label_free(l);
    Wave_free(w);
    return 0;
}
