/* libc's allocation calls, with glibc's behaviour at the edges. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

#include "malloc/libc/process.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

/* A product that wraps becomes a size that is sure to be refused. */
static size_t product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

static void *refuse_alignment(void) {
    errno = EINVAL;
    return NULL;
}

EXPORTED void *malloc(size_t size) {
    return process_alloc(size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    return process_alloc(product(count, size));
}

EXPORTED void *realloc(void *block, size_t size) {
    return process_realloc(block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size) {
    return process_realloc(block, product(count, size));
}

EXPORTED void free(void *block) {
    process_free(block);
}

EXPORTED void free_sized(void *block, size_t size) {
    process_free_sized(block, size);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size) {
    picket_dispatch_free_sized(block, size, alignment);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return is_power_of_two(alignment) ? process_alloc_aligned(size, alignment) : refuse_alignment();
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size) {
    if (!is_power_of_two(alignment) || alignment < sizeof(void *)) {
        return EINVAL;
    }
    void *const block = process_alloc_aligned(size, alignment);
    if (block == NULL) {
        return ENOMEM;
    }
    *result = block;
    return 0;
}

/* Rounds the alignment up to a power of two. */
EXPORTED void *memalign(size_t alignment, size_t size) {
    if (alignment > SIZE_MAX / 2 + 1) {
        return refuse_alignment();
    }
    return process_alloc_aligned(size, (size_t)2 << highest_bit(larger(alignment, 2) - 1));
}

EXPORTED void *valloc(size_t size) {
    return process_alloc_aligned(size, (size_t)getpagesize());
}

EXPORTED void *pvalloc(size_t size) {
    const size_t page = (size_t)getpagesize();
    return process_alloc_aligned(larger(round_up(size, page), size), page);
}

EXPORTED size_t malloc_usable_size(void *block) {
    return picket_dispatch_size(block);
}

/* There is no top of the heap at which to leave `pad` bytes. */
EXPORTED int malloc_trim(size_t pad) {
    (void)pad;
    thread_context *const thread = picket_thread_enter();
    const bool released = thread != NULL && picket_instance_trim(thread);
    picket_thread_leave(thread);
    return released;
}

/* glibc's settings tune parts that picket lacks. Like glibc with one it does not know, it accepts.
 */
EXPORTED int mallopt(int setting, int value) {
    (void)setting;
    (void)value;
    return 1;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
