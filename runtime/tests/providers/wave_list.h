/* A list of converted structs, wholly in the USM heap and spread over several chunks.
 * Each provider's test has a device follow its pointers and double every value in place. */
#ifndef WAVE_LIST_H
#define WAVE_LIST_H

#include "../model.h"

typedef struct node { struct node *next; long length; float *data; } node;

static const memshift_layout node_layout =
    MEMSHIFT_LAYOUT(node, data, MEMSHIFT_OFFSET_AFTER(node, length, float), 128,
                    MEMSHIFT_USM | MEMSHIFT_HEADER_ON_HEAP | MEMSHIFT_TRACKED);

static inline node *make_list(void)
{
    node *first = NULL;
    for (long length = 3; length < 3000000; length *= 9) {
        node *n = memshift_object_malloc(&node_layout,
                                         node_layout.old_offset + (size_t)length * sizeof(float));
        CHECK(aligned_to(n, 128) && aligned_to(n->data, 128));
        n->next = first;
        n->length = length;
        for (long i = 0; i < length; i++)
            n->data[i] = (float)i;
        first = n;
    }
    CHECK(usm_chunk_count() > 1);
    return first;
}

static inline void check_doubled_and_free(node *n)
{
    for (node *next; n; n = next) {
        for (long i = 0; i < n->length; i++)
            CHECK(n->data[i] == 2 * (float)i);
        next = n->next;
        memshift_free(n);
    }
    CHECK(usm_heap_is_empty());
}

static inline bool provider_is(const char *name) { return strcmp(memshift_provider(), name) == 0; }

#endif
