#include "bridge.h"

/* Only the largest piece released is used again: the region, when a replay reruns. */
static void *spare;
static size_t spare_size;

static void *obtain(void *context, size_t size) {
    (void)context;
    if (size == 0 || size != spare_size) {
        return view_obtain(size);
    }
    spare_size = 0;
    return spare;
}

static void release(void *context, void *memory, size_t size) {
    (void)context;
    if (size > spare_size) {
        spare = memory;
        spare_size = size;
    }
}

const script_memory view_memory = {obtain, release, NULL};

script_header view_header;

/* WebAssembly has instructions for the compiler's other calls of libc, but none for this one. */
int memcmp(const void *left, const void *right, size_t size) {
    const uint8_t *const a = left;
    const uint8_t *const b = right;
    for (size_t i = 0; i < size; i++) {
        if (a[i] != b[i]) {
            return a[i] - b[i];
        }
    }
    return 0;
}
