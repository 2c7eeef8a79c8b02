/* A peer with a known cost: glibc's malloc, and 32 MiB more memory. */
#include <stdlib.h>

enum { BALLAST_BYTES = 32 << 20, PAGE_BYTES = 4096 };

static volatile char ballast[BALLAST_BYTES];

void *__libc_malloc(size_t size);

void *malloc(size_t size) {
    return __libc_malloc(size);
}

__attribute__((constructor)) static void touch_ballast(void) {
    for (size_t i = 0; i < sizeof ballast; i += PAGE_BYTES) {
        ballast[i] = 1;
    }
}
