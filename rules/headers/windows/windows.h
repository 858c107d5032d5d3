/* A twin repeats the types of a prototype, and only MinGW knows this name. */
#define WINBOOL BOOL
#include_next <windows.h>

/* As macros these name libc's functions in text that is not the project's, and cannot be edited. */
#undef ZeroMemory
#undef SecureZeroMemory
#undef CopyMemory
#undef MoveMemory
#ifdef __cplusplus
extern "C" {
#endif
void ZeroMemory(void *, SIZE_T);
void *SecureZeroMemory(void *, SIZE_T);
void CopyMemory(void *, const void *, SIZE_T);
void MoveMemory(void *, const void *, SIZE_T);
#ifdef __cplusplus
}
#endif
