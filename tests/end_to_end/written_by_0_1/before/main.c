#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "shapes.h"

int main(void)
{
    Wave *w = wave_new(4);
    struct label *l = malloc(sizeof *l + 3);
    struct row *r = calloc(1, sizeof *r + 2 * sizeof(float));
    struct packet *p = malloc(sizeof *p + 1);
    strcpy(l->text, "ok");
    l = realloc(l, sizeof *l + 100);
    r->cells[1] = solve(8);
    p->bytes[0] = 'p';
    printf("%g %s %g %c\n", w->data[3], l->text, r->cells[1], p->bytes[0]);
    printf("%d\n", (int)((size_t)&w->data[0] % 128 + (size_t)&r->cells[0] % 64));
    free(p);
    free(r);
    free(l);
    free(w);
    return 0;
}
