#include "bridge.h"

static void *obtain(void *context, size_t size) {
    (void)context;
    return view_obtain(size);
}

static void release(void *context, void *memory, size_t size) {
    (void)context;
    (void)memory;
    (void)size;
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
