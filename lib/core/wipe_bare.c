/* Without libc, a word at a time. */
#include "core/wipe.h"

void picket_wipe(void *memory, size_t length) {
    unsigned char *at = memory;
    for (; length >= sizeof(unaligned_u32);
         length -= sizeof(unaligned_u32), at += sizeof(unaligned_u32)) {
        *(unaligned_u32 *)at = 0;
        OPAQUE(at);
    }
    for (; length > 0; length--) {
        *at++ = 0;
        OPAQUE(at);
    }
}

void picket_copy(void *to, const void *from, size_t length) {
    unsigned char *const target = to;
    const unsigned char *const source = from;
    size_t at = 0;
    for (; length - at >= sizeof(unaligned_u32); at += sizeof(unaligned_u32)) {
        *(unaligned_u32 *)(target + at) = *(const unaligned_u32 *)(source + at);
        OPAQUE(at);
    }
    for (; at < length; at++) {
        target[at] = source[at];
        OPAQUE(at);
    }
}

bool picket_is_wiped(const void *memory, size_t length) {
    const unsigned char *at = memory;
    for (; length >= sizeof(unaligned_u32) && *(const unaligned_u32 *)at == 0;
         length -= sizeof(unaligned_u32)) {
        at += sizeof(unaligned_u32);
    }
    return picket_first_nonzero(at, length) == length;
}
