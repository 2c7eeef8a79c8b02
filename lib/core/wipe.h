/* Zeroing freed memory, checking that it stayed zero, and copying, with or without libc. */
#ifndef PICKET_CORE_WIPE_H
#define PICKET_CORE_WIPE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/compiler.h"

/* Hosted only. The bytes in the widest vectors that pay on this processor: 16, 32 or 64. */
HIDDEN uint8_t picket_widest_lanes(void);

/* Any alignment and any length. */
HIDDEN void picket_wipe(void *memory, size_t length);
HIDDEN bool picket_is_wiped(const void *memory, size_t length);

/* The ranges may overlap if `to` is the lower. */
HIDDEN void picket_copy(void *to, const void *from, size_t length);

/* The index of the first byte that is not zero, or `length`. Bytewise: for a fault's details. */
static inline size_t picket_first_nonzero(const void *memory, size_t length) {
    const unsigned char *const bytes = memory;
    size_t index = 0;
    while (index < length && bytes[index] == 0) {
        index++;
    }
    return index;
}

/* The short forms cover 16 to 64 bytes with four overlapping accesses, since a branch on the length
 * costs more than the spare accesses do. */
enum { WIPE_SHORT_MIN = 16, WIPE_SHORT_MAX = 64 };

/* How far the inner two accesses lie from the outer two: 0 below 32 bytes, else 16. */
HOT_INLINE size_t wipe_short_step(size_t length) {
    return length >= 32 ? 16 : 0;
}

HOT_INLINE void wipe_short(void *memory, size_t length) {
    unsigned char *const first = memory;
    unsigned char *const last = first + length - 16;
    const size_t step = wipe_short_step(length);
    const unaligned_vector zero = {0, 0};
    *(unaligned_vector *)first = zero;
    *(unaligned_vector *)(first + step) = zero;
    *(unaligned_vector *)(last - step) = zero;
    *(unaligned_vector *)last = zero;
}

HOT_INLINE unaligned_vector bits_in_short(const void *memory, size_t length) {
    const unsigned char *const first = memory;
    const unsigned char *const last = first + length - 16;
    const size_t step = wipe_short_step(length);
    return *(const unaligned_vector *)first | *(const unaligned_vector *)(first + step) |
           *(const unaligned_vector *)(last - step) | *(const unaligned_vector *)last;
}

HOT_INLINE bool is_wiped_short(const void *memory, size_t length) {
    const unaligned_vector seen = bits_in_short(memory, length);
    return (seen[0] | seen[1]) == 0;
}

/* The ranges must not overlap. */
HOT_INLINE void copy_small(void *to, const void *from, size_t length) {
    unsigned char *const target = to;
    const unsigned char *const source = from;
    if (UNLIKELY(length < sizeof(unaligned_vector))) {
        for (size_t at = 0; at < length; at++) {
            target[at] = source[at];
            OPAQUE(at);
        }
        return;
    }
    const size_t last = length - sizeof(unaligned_vector);
    for (size_t at = 0; at < last; at += sizeof(unaligned_vector)) {
        *(unaligned_vector *)(target + at) = *(const unaligned_vector *)(source + at);
        OPAQUE(at);
    }
    *(unaligned_vector *)(target + last) = *(const unaligned_vector *)(source + last);
}

/* The inline forms take a length of 0, or from 16 up. They suit blocks up to this one. */
enum { WIPE_INLINE_MAX = 1024 };

HOT_INLINE void wipe_inline(void *memory, size_t length) {
    unsigned char *const first = memory;
    if (length > WIPE_SHORT_MAX) {
        unsigned char *const last = first + length - WIPE_SHORT_MAX;
        unsigned char *at = first;
        do {
            wipe_short(at, WIPE_SHORT_MAX);
            at += WIPE_SHORT_MAX;
            OPAQUE(at);
        } while (at < last);
        wipe_short(last, WIPE_SHORT_MAX);
    } else if (LIKELY(length != 0)) {
        wipe_short(first, length);
    }
}

HOT_INLINE bool is_wiped_inline(const void *memory, size_t length) {
    const unsigned char *at = memory;
    if (length <= WIPE_SHORT_MAX) {
        return UNLIKELY(length == 0) || is_wiped_short(at, length);
    }
    const unsigned char *const last = at + length - WIPE_SHORT_MAX;
    unaligned_vector seen = bits_in_short(last, WIPE_SHORT_MAX);
    do {
        seen |= bits_in_short(at, WIPE_SHORT_MAX);
        at += WIPE_SHORT_MAX;
    } while (at < last);
    return (seen[0] | seen[1]) == 0;
}

#endif
