#include "script/region.h"

/* Weak, since the engine may be built without ASan and linked with an allocator that has it. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *memory, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *memory, size_t size);
__attribute__((weak)) void *__asan_region_is_poisoned(void *memory, size_t size);

#define UNCHECKED __attribute__((no_sanitize("address", "undefined"), noinline))

/* The margins are poisoned, and their nearest bytes are also compared, for builds without ASan.
 * Dirt goes only so far, so that a huge region costs no more than is used of it. */
enum { MARGIN = 1024, FENCE = 16, MAX_ALIGNMENT = 1 << 24, DIRTY_BYTES = 1 << 20 };

bool script_region_has_sanitizer(void) {
    return __STDC_HOSTED__ && __asan_poison_memory_region != NULL;
}

bool script_region_is_any_forbidden(const void *memory, size_t size) {
    return script_region_has_sanitizer() && __asan_region_is_poisoned((void *)memory, size) != NULL;
}

UNCHECKED uint8_t script_region_peek(const void *byte) {
    return *(const uint8_t *)byte;
}

UNCHECKED void script_region_poke(void *byte, uint8_t value) {
    *(uint8_t *)byte = value;
}

static void region_forbid(const void *memory, size_t size) {
    if (script_region_has_sanitizer()) {
        __asan_poison_memory_region(memory, size);
    }
}

static void region_allow(const void *memory, size_t size) {
    if (script_region_has_sanitizer()) {
        __asan_unpoison_memory_region(memory, size);
    }
}

bool script_region_open(script_region *region, size_t size, size_t limit, size_t skew,
                        const script_memory *memory) {
    size_t alignment = 64;
    while (alignment < limit + skew && alignment < MAX_ALIGNMENT) {
        alignment *= 2;
    }
    if (limit > SIZE_MAX - 2 * MAX_ALIGNMENT) {
        return false;
    }
    *region =
        (script_region){.limit = limit, .storage_size = limit + skew + alignment + 2 * MARGIN};
    region->storage = memory->obtain(memory->context, region->storage_size);
    if (region->storage == NULL) {
        return false;
    }
    uint8_t *const earliest = (uint8_t *)region->storage + MARGIN;
    region->base = earliest + (0 - (uintptr_t)earliest) % alignment + skew;
    __builtin_memset(region->base - FENCE, REGION_DIRT, FENCE);
    region_forbid(region->base - MARGIN, MARGIN);
    script_region_grow(region, size);
    return true;
}

void script_region_close(script_region *region, const script_memory *memory) {
    if (region->storage != NULL) {
        region_allow(region->base - MARGIN, MARGIN);
        region_allow(region->base + region->size, MARGIN);
        if (script_region_is_any_forbidden(region->base, region->size)) {
            region_allow(region->base - MARGIN, region->size + 2 * MARGIN);
        }
        memory->release(memory->context, region->storage, region->storage_size);
    }
}

size_t script_region_grow(script_region *region, size_t bytes) {
    const size_t room = region->limit - region->size;
    const size_t added = bytes < room ? bytes : room;
    uint8_t *const end = region->base + region->size;
    /* ASan tracks groups of 8 bytes, so allowing the end also allows the bytes just before it. */
    const size_t shared = (uintptr_t)end % 8;
    const bool was_forbidden =
        region->size >= shared && script_region_is_any_forbidden(end - shared, shared);
    region_allow(end, MARGIN);
    if (region->size < DIRTY_BYTES) {
        __builtin_memset(end, REGION_DIRT, added < DIRTY_BYTES ? added : DIRTY_BYTES);
    }
    __builtin_memset(end + added, REGION_DIRT, FENCE);
    region_forbid(end + added, MARGIN);
    if (was_forbidden) {
        region_forbid(end - shared, 8);
    }
    region->size += added;
    return added;
}

UNCHECKED const uint8_t *script_region_broken_fence(const script_region *region) {
    if (region->storage == NULL) {
        return NULL;
    }
    const uint8_t *const fences[] = {region->base - FENCE, region->base + region->size};
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < FENCE; i++) {
            if (fences[side][i] != REGION_DIRT) {
                return &fences[side][i];
            }
        }
    }
    return NULL;
}
