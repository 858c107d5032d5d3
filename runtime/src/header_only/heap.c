/* Where the process does link the runtime, its heap takes over: it knows blocks that libc does
 * not, and it counts. Blocks from before then are libc's, which it accepts. */

static void untyped_free(void *block) { block_release(block); }
static size_t untyped_usable_size(const void *block) { return block_usable_size(block); }

static size_t untyped_release(void *pointer)
{
    (void)pointer;
    return 0;
}

/* Nothing says which alignments are in use, so a block keeps any up to a page. */
static void *untyped_resize(void *block, size_t size, size_t alignment, unsigned flags)
{
    if (!size) {
        block_release(block);
        return NULL;
    }
    if (size > LARGEST_REQUEST)
        return fail_with(ENOMEM);
    block = libc_resize(block, size, alignment, flags, 2 * page_size() - 1);
    return block ? block : fail_with(ENOMEM);
}

#ifdef __ELF__
__attribute__((__weak__)) const heap_functions *memshift_heap_v1(void);
#define HEAP(function) (memshift_heap_v1 ? memshift_heap_v1()->function : function)
#else
#define HEAP(function) function
#endif
