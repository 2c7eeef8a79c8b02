/* Inline wiping, checking and copying of small payloads: whole, aligned vectors, maybe none.
 *
 * Up to four are covered by four accesses that may overlap, since a branch on the length costs more
 * than the spare accesses do. */
#ifndef PICKET_HEAP_GRANULES_H
#define PICKET_HEAP_GRANULES_H

#include <stdbool.h>
#include <stddef.h>

#include "core/compiler.h"

typedef uint64_t __attribute__((vector_size(16), may_alias)) granule;

enum { FOUR_GRANULES = 4 * sizeof(granule), INLINE_GRANULES_MAX = 1024 };

/* Runs `visit` on the offset of each granule, and on some twice. */
#define EACH_GRANULE(length, visit)                                                                \
    do {                                                                                           \
        const size_t last = (length) - sizeof(granule);                                            \
        if (LIKELY(last < FOUR_GRANULES)) {                                                        \
            const size_t step = last / 2 & sizeof(granule);                                        \
            visit(0), visit(step), visit(2 * step), visit(last);                                   \
        } else if ((length) != 0) {                                                                \
            size_t at = 0;                                                                         \
            do {                                                                                   \
                visit(at), visit(at + 16), visit(at + 32), visit(at + 48);                         \
                at += FOUR_GRANULES;                                                               \
                OPAQUE(at);                                                                        \
            } while (at + 48 < last);                                                              \
            visit(last - 48), visit(last - 32), visit(last - 16), visit(last);                     \
        }                                                                                          \
    } while (false)

HOT_INLINE void granules_wipe(unsigned char *memory, size_t length) {
#define WIPE(offset) (*(granule *)(memory + (offset)) = (granule){0, 0})
    EACH_GRANULE(length, WIPE);
#undef WIPE
}

HOT_INLINE bool granules_are_zero(const unsigned char *memory, size_t length) {
    granule seen = {0, 0};
#define GATHER(offset) (seen |= *(const granule *)(memory + (offset)))
    EACH_GRANULE(length, GATHER);
#undef GATHER
    return (seen[0] | seen[1]) == 0;
}

/* The ranges must not overlap. */
HOT_INLINE void granules_copy(unsigned char *to, const unsigned char *from, size_t length) {
#define COPY(offset) (*(granule *)(to + (offset)) = *(const granule *)(from + (offset)))
    EACH_GRANULE(length, COPY);
#undef COPY
}

#endif
