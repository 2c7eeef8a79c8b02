/* Arrays that grow, in the caller's memory. */
#ifndef PICKET_SCRIPT_ARRAY_H
#define PICKET_SCRIPT_ARRAY_H

#include "script/script.h"

static inline void script_array_release(void *items, size_t capacity, size_t item_size,
                                        const script_memory *memory) {
    if (items != NULL) {
        memory->release(memory->context, items, capacity * item_size);
    }
}

/* Returns a copy of twice the capacity, and releases the original; or NULL, with nothing changed.
 */
static inline void *script_array_grow(void *items, size_t *capacity, size_t item_size,
                                      const script_memory *memory) {
    if (*capacity > SIZE_MAX / 2 / item_size) {
        return NULL;
    }
    const size_t doubled = *capacity == 0 ? 64 : 2 * *capacity;
    void *const larger = memory->obtain(memory->context, doubled * item_size);
    if (larger == NULL) {
        return NULL;
    }
    if (items != NULL) {
        __builtin_memcpy(larger, items, *capacity * item_size);
    }
    script_array_release(items, *capacity, item_size, memory);
    *capacity = doubled;
    return larger;
}

#endif
