/* Without libc, a word at a time. */
#include "core/wipe.h"

enum { WORD_BYTES = sizeof(unaligned_u32) };

void picket_wipe(void *memory, size_t length) {
    unsigned char *const bytes = memory;
    while (length % WORD_BYTES != 0) {
        bytes[--length] = 0;
        OPAQUE(length);
    }
    while (length != 0) {
        length -= WORD_BYTES;
        *(unaligned_u32 *)(bytes + length) = 0;
        OPAQUE(length);
    }
}

void picket_copy(void *to, const void *from, size_t length) {
    unsigned char *const target = to;
    const unsigned char *const source = from;
    size_t at = 0;
    for (; length - at >= WORD_BYTES; at += WORD_BYTES) {
        *(unaligned_u32 *)(target + at) = *(const unaligned_u32 *)(source + at);
        OPAQUE(at);
    }
    for (; at < length; at++) {
        target[at] = source[at];
        OPAQUE(at);
    }
}

bool picket_is_wiped(const void *memory, size_t length) {
    while (length != 0) {
        length -= WORD_BYTES;
        if (*(const unaligned_u32 *)((const unsigned char *)memory + length) != 0) {
            return false;
        }
    }
    return true;
}
