/* A bump allocator that gives one request at most two fifths of what is left. If FAULT names a bug,
 * that bug strikes a request of 100 bytes or more, once two blocks have been freed. The bug `free`
 * strikes at that second free. */
#include <picket/fuzz.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *next;
static char *last;
static size_t left;
static size_t frees;

static void *create(const picket_fuzz_setup *setup) {
    next = setup->memory;
    last = next;
    left = setup->size;
    frees = 0;
    return &next;
}

static bool strikes(const char *bug, size_t size) {
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, bug) == 0 && size >= 100 && frees >= 2;
}

static void *alloc(void *self, size_t size) {
    (void)self;
    if (strikes("crash", size) || (size == 7 && strikes("crash", 100))) {
        raise(size == 7 ? SIGUSR1 : SIGKILL);
    }
    while (strikes("hang", size)) {
        pause();
    }
    if (strikes("overlap", size)) {
        return last;
    }
    if (left < 32 || size > (left - 32) / 5 * 2 || strikes("leak", size)) {
        return NULL;
    }
    last = next;
    next += size / 16 * 16 + 16;
    left -= size / 16 * 16 + 16;
    return last + strikes("alignment", size);
}

static void release(void *self, void *block) {
    (void)self;
    frees += block != NULL;
    if (strikes("free", 100)) {
        raise(SIGKILL);
    }
}

#ifndef CLAIMS
#define CLAIMS 0
#endif

const picket_subject picket_fuzz_subject = {
    .create = create, .alloc = alloc, .free = release, .claims = CLAIMS};
