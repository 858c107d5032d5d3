/* Blocks and payloads where there is no table to enter them in. */

enum { NEEDS_STATE = MEMSHIFT_TRACKED | MEMSHIFT_USM | MEMSHIFT_MAPPED | MEMSHIFT_HEADER_ON_HEAP };

static void *block_allocate(size_t size, size_t alignment, unsigned flags)
{
    if (flags & NEEDS_STATE) {
        errno = EINVAL;
        perror("memshift: this allocation needs memshift.c, which is not linked");
        abort();
    }
    if (alignment & (alignment - 1))
        return fail_with(EINVAL);
    if (is_too_large(size, alignment))
        return fail_with(ENOMEM);
    void *block =
        libc_allocate(padded_size(size, flags), resolve_alignment(alignment, flags), flags);
    return block ? block : fail_with(ENOMEM);
}

static void block_release(void *block)
{
    int saved = errno;
    libc_release(block);
    errno = saved;
}

static size_t block_usable_size(const void *block) { return block ? libc_usable_size(block) : 0; }

static bool block_resize_in_place(void *block, size_t size, size_t alignment, unsigned flags)
{
    return block && size <= LARGEST_REQUEST &&
           aligned_fits(block, size, resolve_alignment(alignment, flags), flags);
}

static bool attach_payload(const memshift_layout *layout, void *header, void *payload)
{
    store_payload(layout, header, payload);
    return true;
}

#define detach_payload load_payload
