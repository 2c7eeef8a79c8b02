/* All that picket needs to know about tiny.c. */
#include <picket/fuzz.h>

#include "tiny.h"

/* The allocator's state is global, so any pointer will do as `self`. */
static void *create(const picket_fuzz_setup *setup) {
    return tiny_init(setup->memory, setup->size) ? setup->memory : NULL;
}

static void *alloc(void *self, size_t size) {
    (void)self;
    return tiny_malloc(size);
}

static void release(void *self, void *block) {
    (void)self;
    tiny_free(block);
}

static void *resize(void *self, void *block, size_t size) {
    (void)self;
    return tiny_realloc(block, size);
}

static picket_status check(void *self, picket_fault *fault) {
    (void)self;
    (void)fault;
    return tiny_check() ? PICKET_OK : PICKET_CORRUPT;
}

const picket_subject picket_fuzz_subject = {
    .create = create,
    .alloc = alloc,
    .free = release,
    .realloc = resize,
    .check = check,
    .alignment = TINY_ALIGNMENT,
    .claims = PICKET_MERGES,
};
