#pragma once
#include <ctype.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define WINAPI
#define APIENTRY
#define CALLBACK
#define CONST const
#define VOID void
#define TRUE 1
#define FALSE 0
#define MAX_PATH 260
#define ARRAYSIZE(array) _countof(array)
#define RTL_NUMBER_OF(array) _countof(array)
#define ANYSIZE_ARRAY 1
#define FIELD_OFFSET(type, member) ((LONG)offsetof(type, member))
#define CONTAINING_RECORD(at, type, member) ((type *)((char *)(at) - offsetof(type, member)))
#define UNREFERENCED_PARAMETER(name) (void)(name)
#define INVALID_HANDLE_VALUE ((HANDLE)(intptr_t)-1)

typedef char CHAR, *PCHAR, *PSTR, *LPSTR;
typedef const char *PCSTR, *LPCSTR;
typedef uint8_t BYTE, UCHAR, BOOLEAN, UINT8, *PBYTE, *LPBYTE, *PUCHAR;
typedef int16_t SHORT, INT16;
typedef uint16_t WORD, USHORT, UINT16, *LPWORD;
typedef int32_t INT, LONG, BOOL, HRESULT, INT32, *PLONG, *LPLONG;
typedef uint32_t UINT, ULONG, DWORD, UINT32, DWORD32, *PDWORD, *LPDWORD, *PULONG;
typedef int64_t LONGLONG, LONG64, INT64;
typedef uint64_t ULONGLONG, ULONG64, UINT64, DWORD64;
typedef intptr_t INT_PTR, LONG_PTR, SSIZE_T, LPARAM, LRESULT;
typedef uintptr_t UINT_PTR, ULONG_PTR, DWORD_PTR, WPARAM;
typedef size_t SIZE_T;
typedef float FLOAT;
typedef void *PVOID, *LPVOID, *HANDLE, *HGLOBAL, *HLOCAL;
typedef const void *LPCVOID;
typedef struct memshift_window { int unused; } *HWND;
typedef struct memshift_module { int unused; } *HINSTANCE, *HMODULE;
typedef wchar_t WCHAR, *PWSTR, *LPWSTR;
typedef const wchar_t *PCWSTR, *LPCWSTR;
#ifdef UNICODE
typedef WCHAR TCHAR;
#define TEXT(text) L##text
#else
typedef CHAR TCHAR;
#define TEXT(text) text
#endif
typedef TCHAR *LPTSTR;
typedef const TCHAR *LPCTSTR;

typedef union {
    struct { DWORD LowPart; LONG HighPart; };
    LONGLONG QuadPart;
} LARGE_INTEGER;
typedef struct { DWORD dwLowDateTime, dwHighDateTime; } FILETIME;
typedef struct { LONG x, y; } POINT;
typedef struct { LONG left, top, right, bottom; } RECT;
typedef struct { uintptr_t opaque[5]; } CRITICAL_SECTION, *LPCRITICAL_SECTION;
typedef struct { uintptr_t opaque; } SRWLOCK, CONDITION_VARIABLE;
struct _OVERLAPPED;
struct _SECURITY_ATTRIBUTES;

#define GWLP_USERDATA (-21)
#define HEAP_NO_SERIALIZE 1
#define HEAP_GENERATE_EXCEPTIONS 4
#define HEAP_ZERO_MEMORY 8
#define GMEM_FIXED 0
#define GMEM_ZEROINIT 0x40
#define GPTR 0x40
#define LMEM_FIXED 0
#define LMEM_ZEROINIT 0x40
#define LPTR 0x40

#ifdef __cplusplus
extern "C" {
#endif
HANDLE GetProcessHeap(void);
LPVOID HeapAlloc(HANDLE, DWORD, SIZE_T);
LPVOID HeapReAlloc(HANDLE, DWORD, LPVOID, SIZE_T);
BOOL HeapFree(HANDLE, DWORD, LPVOID);
HGLOBAL GlobalAlloc(UINT, SIZE_T);
HGLOBAL GlobalFree(HGLOBAL);
LPVOID GlobalLock(HGLOBAL);
HLOCAL LocalAlloc(UINT, SIZE_T);
HLOCAL LocalFree(HLOCAL);
LPVOID CoTaskMemAlloc(SIZE_T);
LPVOID CoTaskMemRealloc(LPVOID, SIZE_T);
void CoTaskMemFree(LPVOID);
LPVOID VirtualAlloc(LPVOID, SIZE_T, DWORD, DWORD);
BOOL VirtualFree(LPVOID, SIZE_T, DWORD);
BOOL ReadFile(HANDLE, LPVOID, DWORD, LPDWORD, struct _OVERLAPPED *);
BOOL WriteFile(HANDLE, LPCVOID, DWORD, LPDWORD, struct _OVERLAPPED *);
HANDLE CreateThread(struct _SECURITY_ATTRIBUTES *, SIZE_T, DWORD (*)(LPVOID), LPVOID, DWORD, LPDWORD);
LONG_PTR SetWindowLongPtr(HWND, int, LONG_PTR);
LONG_PTR GetWindowLongPtr(HWND, int);
void InitializeCriticalSection(LPCRITICAL_SECTION);
void DeleteCriticalSection(LPCRITICAL_SECTION);
void EnterCriticalSection(LPCRITICAL_SECTION);
void LeaveCriticalSection(LPCRITICAL_SECTION);
#ifdef __cplusplus
}
#endif
