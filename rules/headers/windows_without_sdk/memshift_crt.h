/* What Microsoft's C library adds to the standard headers. Every unit starts with this. */
#define _countof(array) (sizeof(array) / sizeof((array)[0]))
#define _In_
#define _In_opt_
#define _Out_
#define _Out_opt_
#define _Inout_
#define _Inout_opt_

typedef __SIZE_TYPE__ size_t;

#ifdef __cplusplus
extern "C" {
#endif
void *_aligned_malloc(size_t, size_t);
void *_aligned_realloc(void *, size_t, size_t);
void _aligned_free(void *);
char *_strdup(const char *);
#ifdef __cplusplus
}
#endif
