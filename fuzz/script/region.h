/* The memory that a subject manages: dirty, of exactly the stated size, and fenced at both ends. */
#ifndef PICKET_SCRIPT_REGION_H
#define PICKET_SCRIPT_REGION_H

#include "script/script.h"

enum { REGION_DIRT = 0xA5 };

typedef struct script_region {
    uint8_t *base;
    size_t size;
    size_t limit; /* that the size can grow to */
    void *storage;
    size_t storage_size;
} script_region;

/* Apart from the skew, the base is aligned to the limit, so that where an aligned request fits does
 * not depend on the run. Returns false when memory runs out. */
bool script_region_open(script_region *region, size_t size, size_t limit, size_t skew,
                        const script_memory *memory);
void script_region_close(script_region *region, const script_memory *memory);

/* Returns how many of the bytes the limit allowed. */
size_t script_region_grow(script_region *region, size_t bytes);

/* A byte next to the region that has changed, or NULL. */
const uint8_t *script_region_broken_fence(const script_region *region);

static inline bool region_holds(const script_region *region, uintptr_t address, size_t size) {
    const uintptr_t offset = address - (uintptr_t)region->base;
    return offset <= region->size && size <= region->size - offset;
}

/* For bytes that a watched heap may have poisoned. */
uint8_t script_region_peek(const void *byte);
void script_region_poke(void *byte, uint8_t value);

/* Whether AddressSanitizer is there, and whether it would report an access to any of these bytes.
 */
bool script_region_has_sanitizer(void);
bool script_region_is_any_forbidden(const void *memory, size_t size);

#endif
