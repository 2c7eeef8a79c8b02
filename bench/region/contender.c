#include "contender.h"

#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#include "picket/heap.h"

/* A secret is given so that no system call is timed. */
static void *create_picket(void *region, size_t size) {
    return picket_heap_create(region, size, &(picket_heap_options){.secret = 1});
}

static void *create_unwiped(void *region, size_t size) {
    return picket_heap_create(region, size, &(picket_heap_options){.secret = 1, .no_wipe = true});
}

/* As TLSF is, the heap is called with no function in between. */
#define PICKET_CALLS                                                                               \
    (alloc_call *)(any_call *)picket_heap_alloc, (realloc_call *)(any_call *)picket_heap_realloc,  \
        (free_call *)(any_call *)picket_heap_free
typedef void any_call(void);

const contender picket_contender = {"picket", true, create_picket, PICKET_CALLS};
const contender unwiped_contender = {"picket, no wipe", true, create_unwiped, PICKET_CALLS};

static void *create_libc(void *region, size_t size) {
    (void)size;
    return region;
}

static void *alloc_libc(void *heap, size_t size) {
    (void)heap;
    return malloc(size);
}

static void *realloc_libc(void *heap, void *block, size_t size) {
    (void)heap;
    return realloc(block, size);
}

static void free_libc(void *heap, void *block) {
    (void)heap;
    free(block);
}

const contender libc_contender = {"libc", false, create_libc, alloc_libc, realloc_libc, free_libc};

static void *(*tlsf_create_with_pool)(void *region, size_t size);
static size_t (*tlsf_size)(void);

/* TLSF does not check that its control block fits. */
static void *create_tlsf(void *region, size_t size) {
    return size >= tlsf_size() + 256 ? tlsf_create_with_pool(region, size) : NULL;
}

static void find(void *library, const char *name, void *function) {
    if ((*(void **)function = dlsym(library, name)) == NULL) {
        errx(2, "%s", dlerror());
    }
}

contender load_tlsf(const char *path) {
    char *const absolute = realpath(path, NULL);
    if (absolute == NULL) {
        err(2, "%s", path);
    }
    void *const library = dlopen(absolute, RTLD_NOW);
    free(absolute);
    if (library == NULL) {
        errx(2, "%s (TLSF must be given as a shared library)", dlerror());
    }
    contender tlsf = {.name = "TLSF", .uses_region = true, .create = create_tlsf};
    find(library, "tlsf_create_with_pool", &tlsf_create_with_pool);
    find(library, "tlsf_size", &tlsf_size);
    find(library, "tlsf_malloc", &tlsf.alloc);
    find(library, "tlsf_realloc", &tlsf.realloc);
    find(library, "tlsf_free", &tlsf.free);
    return tlsf;
}
