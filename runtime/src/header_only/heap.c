/* Where the process does link the runtime, its heap takes over: it knows blocks that libc does
 * not, and it counts. Blocks from before then are libc's, which it accepts. */

static void untyped_free(void *block) { block_release(block); }
static size_t untyped_usable_size(const void *block) { return block_usable_size(block); }

static size_t untyped_release(void *pointer)
{
    (void)pointer;
    return 0;
}

/* MEMSHIFT_USM leaves libc's blocks to libc's realloc. */
static void *untyped_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    if (!size) {
        block_release(block);
        return NULL;
    }
    if (size > LARGEST_REQUEST)
        return fail_with(ENOMEM);
    if (flags & MEMSHIFT_USM)
        return realloc(block, size);
    if (block_resize_in_place(block, size, alignment, flags))
        return block;
    block = move_aligned(block, size, resolve_alignment(alignment, flags), flags);
    return block ? block : fail_with(ENOMEM);
}

#ifdef __ELF__
__attribute__((__weak__)) const heap_functions *memshift_heap_v1(void);
#define HEAP(function) (memshift_heap_v1 ? memshift_heap_v1()->function : function)
#else
#define HEAP(function) function
#endif
