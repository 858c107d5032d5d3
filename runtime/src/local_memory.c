/* Offsets for OpenCL local buffers that share one allocation. Arithmetic only: no state. */

/* The alignment of long16, OpenCL's largest type. */
#define LOCAL_WIDEST ((size_t)128)

/* 0 if the buffer or the policy is invalid. */
static size_t local_alignment(const memshift_local_buffer *buffer, unsigned policy)
{
    size_t size = buffer->memshift_size, alignment = 1;
    if (size == 0)
        return 0;
    switch (policy) {
    case MEMSHIFT_LOCAL_MAX:
        return LOCAL_WIDEST;
    case MEMSHIFT_LOCAL_POW2:
        while (alignment < size && alignment < LOCAL_WIDEST)
            alignment *= 2;
        return alignment;
    case MEMSHIFT_LOCAL_LOW_BIT:
        size |= LOCAL_WIDEST;
        return size & (0 - size);
    case MEMSHIFT_LOCAL_EXACT:
        alignment = buffer->memshift_alignment;
        return alignment & (alignment - 1) ? 0 : alignment;
    default:
        return 0;
    }
}

/* Moves *end past one more buffer. False if that overflows. */
static bool local_append(size_t *end, size_t size, size_t alignment, size_t *offset)
{
    size_t padding = (0 - *end) & (alignment - 1);
    *offset = *end + padding;
    *end = *offset + size;
    return *offset >= padding && *end >= size;
}

int memshift_local_layout(const memshift_local_buffer *buffers, size_t count, unsigned policy,
                          size_t *offsets, size_t *total)
{
    bool sorted = policy & MEMSHIFT_LOCAL_SORTED;
    size_t alignments = 0, end = 0, i, pass;
    policy &= ~MEMSHIFT_LOCAL_SORTED;
    *total = 0;
    for (i = 0; i < count; i++) {
        size_t alignment = local_alignment(&buffers[i], policy);
        if (alignment == 0)
            return EINVAL;
        alignments |= sorted ? alignment : 1;
    }
    /* One pass for each alignment that occurs, the widest first, so that no scratch is needed. */
    for (pass = SIZE_MAX / 2 + 1; pass; pass /= 2) {
        for (i = 0; (alignments & pass) && i < count; i++) {
            size_t alignment = local_alignment(&buffers[i], policy), offset;
            if (sorted && alignment != pass)
                continue;
            if (!local_append(&end, buffers[i].memshift_size, alignment, &offset))
                return EOVERFLOW;
            if (offsets)
                offsets[i] = offset;
        }
    }
    *total = end;
    return 0;
}

unsigned memshift_local_append(size_t *total, size_t size, size_t alignment)
{
    memshift_local_buffer buffer = {size, alignment};
    size_t offset;
    if (*total && local_alignment(&buffer, MEMSHIFT_LOCAL_EXACT) &&
        local_append(total, size, alignment, &offset) && *total <= UINT_MAX)
        return (unsigned)offset;
    *total = 0;
    return 0;
}
