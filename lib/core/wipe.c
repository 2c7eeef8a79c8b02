#include "core/wipe.h"

#if __STDC_HOSTED__
#include <string.h>
#endif

void picket_wipe(void *memory, size_t length) {
#if __STDC_HOSTED__
    memset(memory, 0, length);
#else
    /* Volatile, or the compiler turns the loops into a call of memset, which may not exist. */
    volatile unsigned char *at = memory;
    for (; length >= sizeof(uint64_t); length -= sizeof(uint64_t), at += sizeof(uint64_t)) {
        *(volatile unaligned_u64 *)at = 0;
    }
    for (; length > 0; length--) {
        *at++ = 0;
    }
#endif
}

void picket_copy(void *to, const void *from, size_t length) {
#if __STDC_HOSTED__
    memmove(to, from, length);
#else
    volatile unsigned char *at = to;
    const unsigned char *source = from;
    for (; length >= sizeof(uint64_t); length -= sizeof(uint64_t)) {
        *(volatile unaligned_u64 *)at = *(const unaligned_u64 *)source;
        at += sizeof(uint64_t);
        source += sizeof(uint64_t);
    }
    for (; length > 0; length--) {
        *at++ = *source++;
    }
#endif
}

bool picket_is_wiped(const void *memory, size_t length) {
    const unsigned char *const bytes = memory;
    if (length < WIPE_SHORT_MIN) {
        return picket_first_nonzero(bytes, length) == length;
    }
    if (length <= WIPE_SHORT_MAX) {
        return is_wiped_short(bytes, length);
    }
#if __STDC_HOSTED__
    /* Zero at the start and equal to itself further on is zero throughout. libc compares with the
     * widest vectors that this processor has. */
    return is_wiped_short(bytes, WIPE_SHORT_MAX) &&
           memcmp(bytes, bytes + WIPE_SHORT_MAX, length - WIPE_SHORT_MAX) == 0;
#else
    uint64_t seen = *(const unaligned_u64 *)(bytes + length - sizeof seen);
    for (size_t at = 0; at + sizeof seen < length; at += sizeof seen) {
        seen |= *(const unaligned_u64 *)(bytes + at);
    }
    return seen == 0;
#endif
}

size_t picket_first_nonzero(const void *memory, size_t length) {
    const unsigned char *const bytes = memory;
    size_t index = 0;
    while (index < length && bytes[index] == 0) {
        index++;
    }
    return index;
}
