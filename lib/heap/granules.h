/* Inline wiping, checking and copying of small payloads: whole, aligned vectors, maybe none.
 *
 * A branch on the length costs more than a few spare accesses do. So there are few cases, and the
 * accesses of each may overlap. */
#ifndef PICKET_HEAP_GRANULES_H
#define PICKET_HEAP_GRANULES_H

#include <stdbool.h>
#include <stddef.h>

#include "core/compiler.h"

typedef uint64_t __attribute__((vector_size(16), may_alias)) granule;

enum { INLINE_GRANULES_MAX = 1024 };

#define FOUR_GRANULES(visit, at) (visit(at), visit((at) + 16), visit((at) + 32), visit((at) + 48))

/* Runs `visit` on the offset of each granule, and on some twice. */
#define EACH_GRANULE(length, visit)                                                                \
    do {                                                                                           \
        const size_t last = (length) - sizeof(granule);                                            \
        if (last < 64) {                                                                           \
            size_t step = last / 2 & sizeof(granule);                                              \
            visit(0), visit(step), visit(2 * step), visit(last);                                   \
        } else if ((length) != 0) {                                                                \
            FOUR_GRANULES(visit, 0), FOUR_GRANULES(visit, (length)-64);                            \
            if ((length) > 128) {                                                                  \
                FOUR_GRANULES(visit, 64), FOUR_GRANULES(visit, (length)-128);                      \
                for (size_t at = 128; at < (length)-128; at += 128) {                              \
                    FOUR_GRANULES(visit, at), FOUR_GRANULES(visit, at + 64);                       \
                    OPAQUE(at);                                                                    \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
    } while (false)

HOT_INLINE bool is_zero(granule value) {
#ifdef __SSE2__
    /* Narrowing saturates, so what is not zero stays so. One word is faster to fetch than two. */
    typedef short __attribute__((vector_size(16))) shorts;
    return LIKELY(((granule)__builtin_ia32_packsswb128((shorts)value, (shorts)value))[0] == 0);
#else
    return LIKELY((value[0] | value[1]) == 0);
#endif
}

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
    return is_zero(seen);
}

/* The ranges must not overlap. */
HOT_INLINE void granules_copy(unsigned char *to, const unsigned char *from, size_t length) {
#define COPY(offset) (*(granule *)(to + (offset)) = *(const granule *)(from + (offset)))
    EACH_GRANULE(length, COPY);
#undef COPY
}

#endif
