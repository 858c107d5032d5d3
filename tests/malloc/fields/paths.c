/* One struct for each way by which a pointer gets into a field. SEE reports what it holds. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include "memshift.h"

static void see(const char *name, const void *p)
{
    printf("%s %d %d\n", name, memshift_usm_contains(p), (uintptr_t)p % 128 == 0);
}
#define SEE(type, p) see(#type ".v", p)
#define NEW(type, n) ((type *)calloc(n, sizeof(type)))
#define BYTES (64 * sizeof(float))

static void *xmalloc(size_t n) { void *p = malloc(n); if (!p) abort(); return p; }
static void *dup_bytes(const void *p, size_t n) { return memcpy(xmalloc(n), p, n); }
static void *must(void *p) { if (!p) abort(); return p; }
static void fill(float **out, size_t n) { *out = malloc(n * sizeof **out); }
static void swap(float **a, float **b) { float *t = *a; *a = *b; *b = t; }
static float *ramp(int n) { float *p = malloc(BYTES); while (n--) p[n] = n; return p; }
static float *zeros(int n) { float *p = malloc(BYTES); while (n--) p[n] = 0; return p; }

struct copied { float *v; char *name; };
static void copied(void)
{
    struct copied a = {NEW(float, 64), NEW(char, 8)}, b;
    b.v = dup_bytes(a.v, BYTES);
    b.name = dup_bytes("b", 2);
    SEE(copied, a.v), SEE(copied, b.v), see("name", a.name), see("name", b.name);
    free(a.v), free(b.v), free(a.name), free(b.name);
}

struct checked { float *v; };
static void checked(void)
{
    struct checked a = {must(malloc(BYTES))};
    char *name = must(malloc(9));
    SEE(checked, a.v), see("name", name);
    free(a.v), free(name);
}

struct output { float *v; };
static void output(void)
{
    struct output a, b;
    float *spare = calloc(1, BYTES);
    fill(&a.v, 64);
    if (posix_memalign((void **)&b.v, 32, BYTES)) abort();
    SEE(output, a.v), SEE(output, b.v);
    swap(&a.v, &spare);
    SEE(output, a.v);
    free(a.v), free(b.v), free(spare);
}

struct grown { float *v; };
static void grown(void)
{
    struct grown a = {0};
    for (size_t n = 1; n < 4; n++) a.v = realloc(a.v, n * BYTES), SEE(grown, a.v);
    free(a.v);
}

struct rows { double **v; };
static void rows(void)
{
    struct rows m = {malloc(2 * sizeof *m.v)};
    for (int i = 0; i < 2; i++) m.v[i] = malloc(BYTES), SEE(rows, m.v[i]);
    SEE(rows, m.v);
    free(m.v[0]), free(m.v[1]), free(m.v);
}

struct channels { float *v[2]; };
static void channels(void)
{
    struct channels a;
    float *made[2] = {malloc(BYTES), calloc(1, BYTES)};
    memcpy(a.v, made, sizeof made);
    SEE(channels, a.v[0]), SEE(channels, a.v[1]);
    free(a.v[0]), free(a.v[1]);
}

struct chosen { float *v; };
static float *(*const makers[])(int) = {ramp, zeros};
static void chosen(void)
{
    for (int i = 0; i < 2; i++) {
        struct chosen a = {makers[i](64)};
        SEE(chosen, a.v);
        free(a.v);
    }
}

struct view { float *v; };
static void view(void)
{
    struct view whole = {malloc(BYTES)}, part = {whole.v + 3};
    SEE(view, whole.v), SEE(view, part.v);
    free(whole.v);
}

struct rounded { float *v; };
static void rounded(void)
{
    char *raw = malloc(BYTES + 255);
    struct rounded a = {(float *)(((uintptr_t)raw + 255) & ~(uintptr_t)255)};
    SEE(rounded, a.v);
    free(raw);
}

struct either { int tag; union { float *v; void *any; }; };
static void either(void)
{
    struct either a;
    a.any = malloc(BYTES);
    SEE(either, a.v);
    free(a.any);
}

struct base { int n; float *data; };
struct derived { int n; float *v; int more; };
static void derived(void)
{
    struct derived a;
    ((struct base *)&a)->data = malloc(BYTES);
    __asm__ volatile("" ::: "memory");
    SEE(derived, a.v);
    free(a.v);
}

struct by_offset { long n; float *v; };
static void set_at(void *object, size_t at, float *p) { *(float **)((char *)object + at) = p; }
static void by_offset(void)
{
    struct by_offset a;
    set_at(&a, offsetof(struct by_offset, v), malloc(BYTES));
    SEE(by_offset, a.v);
    free(a.v);
}

struct wrapped { float *v; };
static int alloc_into(void **out, size_t n) { *out = malloc(n); return !*out; }
static void wrapped(void)
{
    struct wrapped a;
    void *name;
    if (alloc_into((void **)&a.v, BYTES) || alloc_into(&name, 9)) abort();
    SEE(wrapped, a.v), see("name", name);
    free(a.v), free(name);
}

struct carved_table { int n; double **v; };
static void carved_table(void)
{
    struct carved_table *m = malloc(sizeof *m + sizeof(double *));
    m->v = (double **)(m + 1);
    m->v[0] = malloc(BYTES);
    SEE(carved_table, m->v), SEE(carved_table, m->v[0]);
    free(m->v[0]), free(m);
}

struct indexed { float *u, *v, *w; };
static void indexed(void)
{
    struct indexed a;
    for (int i = 0; i < 3; i++) (&a.u)[i] = malloc(BYTES);
    SEE(indexed, a.v);
    free(a.u), free(a.v), free(a.w);
}

#ifdef WITH_HALO
#define HALO 2
#else
#define HALO 0
#endif
struct halo { float *v; };
static void halo(void)
{
    float *all = malloc(BYTES);
    struct halo a = {all + HALO};
    SEE(halo, a.v);
    free(all);
}

struct padded { float *v; };
static void padded(void)
{
    float *all = malloc(BYTES);
    int pad = 0;
#ifdef WITH_HALO
    pad = 2;
#endif
    struct padded a = {all + pad};
    SEE(padded, a.v);
    free(all);
}

struct relocated { float *v; };
static void relocate(void *slot, void *base) { *(uintptr_t *)slot += (uintptr_t)base; }
static void relocated(void)
{
    struct relocated a = {malloc(BYTES)}, b = {0};
    relocate(&b.v, malloc(BYTES));
    SEE(relocated, a.v), SEE(relocated, b.v);
    free(a.v), free(b.v);
}

struct listed { float *v; };
typedef struct layer { int id; struct listed weights; } layer_t;
float built_in[64];
layer_t layers[] = {
    {0, {NULL}},
#ifdef BUILT_IN
    {1, {built_in}},
#endif
};
static void listed(void)
{
    struct listed a = {malloc(BYTES)};
    SEE(listed, a.v);
    free(a.v);
}

struct preset { float *v; };
#ifdef BUILT_IN
#define PRESET {built_in}
#else
#define PRESET {0}
#endif
static void preset(void)
{
    struct preset a = PRESET;
    a.v = malloc(BYTES);
    SEE(preset, a.v);
    free(a.v);
}

struct outputs { float *v; };
static void make_all(int count, ...)
{
    va_list list;
    va_start(list, count);
    while (count--) *va_arg(list, float **) = malloc(BYTES);
    va_end(list);
}
static void outputs(void)
{
    struct outputs a = {malloc(BYTES)}, b;
    make_all(1, &b.v);
    SEE(outputs, a.v), SEE(outputs, b.v);
    free(a.v), free(b.v);
}

struct literal { float *v; };
#ifdef BUILT_IN
#define LITERAL ((struct literal){built_in})
#else
#define LITERAL ((struct literal){0})
#endif
static void reset(struct literal *a) { *a = LITERAL; }
static void literal(void)
{
    struct literal a;
    reset(&a);
    a.v = malloc(BYTES);
    SEE(literal, a.v);
    free(a.v);
}

struct stack { float *v; };
static void stack(void)
{
    float room[64] = {0};
    struct stack a = {malloc(BYTES)}, b = {room};
    SEE(stack, a.v), SEE(stack, b.v);
    free(a.v);
}

struct small { float *v; float room[4]; int n; };
static void small_init(struct small *s, size_t n) { s->v = n > 4 ? malloc(BYTES) : s->room; }
static void small(void)
{
    struct small a, b;
    small_init(&a, 64), small_init(&b, 2);
    SEE(small, a.v), SEE(small, b.v);
    free(a.v);
}

struct table { const float *v; };
static const float coefficients[4] = {1, 2, 3, 4};
static const struct table fixed = {coefficients};
static void table(void)
{
    float *own = calloc(1, BYTES);
    struct table a = {own};
    SEE(table, a.v), SEE(table, fixed.v);
    free(own);
}

struct mapped { float *v; };
static void mapped(void)
{
    struct mapped a = {mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)};
    SEE(mapped, a.v);
}

struct variadic { float *v; };
static void set_option(struct variadic *s, ...)
{
    va_list list;
    va_start(list, s);
    s->v = va_arg(list, float *);
    va_end(list);
}
static void variadic(void)
{
    float room[4] = {0};
    struct variadic a = {malloc(BYTES)}, b;
    set_option(&b, room);
    SEE(variadic, a.v), SEE(variadic, b.v);
    free(a.v);
}

struct handle { float *v; };
static uintptr_t kept_handle;
static void handle(void)
{
    float room[4] = {0};
    struct handle a = {malloc(BYTES)}, b;
    kept_handle = (uintptr_t)room;
    b.v = (float *)kept_handle;
    SEE(handle, a.v), SEE(handle, b.v);
    free(a.v);
}

struct branch { float *v; };
static void branch(void)
{
    float *p;
#ifdef NO_HEAP
    static float pool[64];
    p = pool;
#else
    p = malloc(BYTES);
#endif
    struct branch a = {p};
    SEE(branch, a.v);
#ifndef NO_HEAP
    free(p);
#endif
}

struct unread { float *v; };
static void unread(void)
{
    struct unread a = {malloc(BYTES)};
    SEE(unread, a.v);
    free(a.v);
}
#ifdef WITH_BOARD
#include <board.h>
static void on_board(struct unread *a, board_t board) { a->v = (board_real *)board->memory; }
#endif

struct kept { float *v; };
static void kept(void)
{
    struct kept a = {malloc(BYTES)}, b;
    b.v = malloc(BYTES); /* memshift: keep */
    SEE(kept, a.v), SEE(kept, b.v);
    free(a.v), free(b.v);
}

struct trusted { float *v; };
static void trusted(void)
{
    float room[64] = {0}; /* memshift: trust */
    struct trusted a = {malloc(BYTES)}, b = {room};
    SEE(trusted, a.v), SEE(trusted, b.v);
    free(a.v);
}

int main(void)
{
    copied(), checked(), output(), grown(), rows(), channels(), chosen(), view(), rounded();
    either(), derived(), by_offset(), stack(), small(), table(), mapped(), variadic(), handle();
    branch(), unread(), kept(), trusted(), wrapped(), carved_table();
    indexed(), halo(), padded(), relocated(), listed(), preset(), outputs(), literal();
    return 0;
}
