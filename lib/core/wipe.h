/* Zeroing freed memory, checking that it stayed zero, and copying, with or without libc. */
#ifndef PICKET_CORE_WIPE_H
#define PICKET_CORE_WIPE_H

#include <stdbool.h>
#include <stddef.h>

#include "core/compiler.h"

/* The bytes in the widest vectors that pay on this processor: 16, 32 or 64. */
HOSTED uint8_t picket_widest_lanes(void);

/* Any alignment and any length; without libc, picket_is_wiped takes multiples of 4. */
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

#endif
