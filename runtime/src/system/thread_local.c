/* A variable that is declared THREAD_LOCAL is used through PER_THREAD, by a macro of its own name. */

#if defined(__MINGW32__) && !defined(__clang__) && !defined(_MSC_VER)
/* gcc's emulation would make each DLL that holds the runtime need libgcc's DLL. So this does what
 * other compilers do: the loader copies the .tls section for each thread. */
extern ULONG _tls_index;
extern const IMAGE_TLS_DIRECTORY _tls_used;

static inline void *in_own_thread(const void *variable)
{
    char **sections; /* by module, in the thread's environment block */
#ifdef _WIN64
    __asm__("movq %%gs:0x58, %0" : "=r"(sections) : : "memory");
#else
    __asm__("movl %%fs:0x2c, %0" : "=r"(sections) : : "memory");
#endif
    return sections[_tls_index] + ((uintptr_t)variable - _tls_used.StartAddressOfRawData);
}

#define THREAD_LOCAL __attribute__((used, section(".tls$")))
#define PER_THREAD(variable) (*(__typeof__(variable) *)in_own_thread(&variable))
#else
#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif
#define PER_THREAD(variable) variable
#endif
