#ifndef REQUIRE_H
#define REQUIRE_H
#include <stdio.h>
#include <stdlib.h>

/* Unlike assert, this holds under NDEBUG. The message's arguments are read only on failure. */
#define REQUIRE(condition, ...)                             \
    do {                                                    \
        if (!(condition)) {                                 \
            fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                   \
            fputc('\n', stderr);                            \
            exit(1);                                        \
        }                                                   \
    } while (0)

#endif
