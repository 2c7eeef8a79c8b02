/* libpicket-record.so is preloaded ahead of libpicket-malloc.so. It notes each call that makes or
 * ends a block, and passes it on. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include "writer.h"

#define EXPORTED __attribute__((visibility("default")))

static struct {
    void *(*malloc)(size_t);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*pvalloc)(size_t);
    void (*free)(void *);
    void (*free_sized)(void *, size_t);
    void (*free_aligned_sized)(void *, size_t, size_t);
} next;

#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

/* The first call comes before any second thread, since starting one allocates. */
__attribute__((constructor)) static void start(void) {
    static bool started;
    if (started) {
        return;
    }
    started = true;
    FIND_NEXT(calloc);
    FIND_NEXT(malloc);
    FIND_NEXT(free);
    FIND_NEXT(realloc);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(memalign);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(pvalloc);
    FIND_NEXT(free_sized);
    FIND_NEXT(free_aligned_sized);
    writer_attach();
}

/* A refused request made no block, and would not be refused in a replay. */
static void *made(void *block, call_kind kind, size_t size, size_t argument) {
    if (block) {
        writer_add(kind, block, size, argument);
    }
    return block;
}

static void ending(void *block, call_kind kind, size_t size) {
    start();
    if (block) {
        writer_add(kind, block, size, 0);
    }
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
EXPORTED void *malloc(size_t size) {
    start();
    return made(next.malloc(size), CALL_ALLOC, size, 0);
}

EXPORTED void *calloc(size_t count, size_t size) {
    start();
    /* Before glibc 2.34, dlsym itself calls calloc, and copes with a refusal. */
    return next.calloc ? made(next.calloc(count, size), CALL_CALLOC, size, count) : NULL;
}

EXPORTED void free(void *block) {
    ending(block, CALL_FREE, 0);
    next.free(block);
}

EXPORTED void free_sized(void *block, size_t size) {
    ending(block, CALL_FREE_SIZED, size);
    next.free_sized(block, size);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size) {
    ending(block, CALL_FREE_SIZED, size);
    next.free_aligned_sized(block, alignment, size);
}

EXPORTED void *realloc(void *block, size_t size) {
    if (!block) {
        return malloc(size);
    }
    if (size == 0) {
        ending(block, CALL_FREE, 0);
        return next.realloc(block, size); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    }
    ending(block, CALL_REALLOC_BEGIN, size);
    void *moved = next.realloc(block, size);
    writer_add(CALL_REALLOC_END, moved, size, 0);
    return moved;
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(block, total);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    start();
    return made(next.aligned_alloc(alignment, size), CALL_ALIGNED, size, alignment);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    start();
    return made(next.memalign(alignment, size), CALL_ALIGNED, size, alignment);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    start();
    const int error = next.posix_memalign(block, alignment, size);
    if (error == 0) {
        made(*block, CALL_ALIGNED, size, alignment);
    }
    return error;
}

EXPORTED void *valloc(size_t size) {
    return memalign(page_size(), size);
}

EXPORTED void *pvalloc(size_t size) {
    start();
    const size_t page = page_size();
    return made(next.pvalloc(size), CALL_ALIGNED, (size + page - 1) / page * page, page);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

/* C++'s operators, by their mangled names. picket's own would bypass the functions above. Only a
 * refused `new` goes on to them, for the new handler and the exception. */
#if SIZE_MAX > UINT32_MAX
#define SIZE_T "m"
#else
#define SIZE_T "j"
#endif
#define ALIGN_T "St11align_val_t"
#define NOTHROW_T "RKSt9nothrow_t"

#define NEW(name, symbol, parameters, arguments, kind, alignment)                                  \
    EXPORTED void *name parameters __asm__(symbol);                                                \
    void *name parameters {                                                                        \
        void *block = (kind) == CALL_ALLOC ? malloc(size) : memalign(alignment, size);             \
        if (block) {                                                                               \
            return block;                                                                          \
        }                                                                                          \
        __typeof__(name) *refused = (__typeof__(name) *)dlsym(RTLD_NEXT, symbol);                  \
        return made(refused arguments, kind, size, alignment);                                     \
    }

#define DELETE(name, symbol, parameters, call)                                                     \
    EXPORTED void name parameters __asm__(symbol);                                                 \
    void name parameters {                                                                         \
        call;                                                                                      \
    }

#define UNUSED __attribute__((unused))

#define OPERATORS(form, new, delete)                                                               \
    NEW(new_##form, new SIZE_T, (size_t size), (size), CALL_ALLOC, 1)                              \
    NEW(new_##form##_nothrow, new SIZE_T NOTHROW_T, (size_t size, void *tag), (size, tag),         \
        CALL_ALLOC, 1)                                                                             \
    NEW(new_##form##_aligned, new SIZE_T ALIGN_T, (size_t size, size_t alignment),                 \
        (size, alignment), CALL_ALIGNED, alignment)                                                \
    NEW(new_##form##_aligned_nothrow, new SIZE_T ALIGN_T NOTHROW_T,                                \
        (size_t size, size_t alignment, void *tag), (size, alignment, tag), CALL_ALIGNED,          \
        alignment)                                                                                 \
    DELETE(delete_##form, delete, (void *block), free(block))                                      \
    DELETE(delete_##form##_nothrow, delete NOTHROW_T, (void *block, UNUSED void *tag),             \
           free(block))                                                                            \
    DELETE(delete_##form##_sized, delete SIZE_T, (void *block, size_t size),                       \
           free_sized(block, size))                                                                \
    DELETE(delete_##form##_aligned, delete ALIGN_T, (void *block, UNUSED size_t alignment),        \
           free(block))                                                                            \
    DELETE(delete_##form##_aligned_nothrow, delete ALIGN_T NOTHROW_T,                              \
           (void *block, UNUSED size_t alignment, UNUSED void *tag), free(block))                  \
    DELETE(delete_##form##_sized_aligned, delete SIZE_T ALIGN_T,                                   \
           (void *block, size_t size, size_t alignment),                                           \
           free_aligned_sized(block, alignment, size))

OPERATORS(object, "_Znw", "_ZdlPv")
OPERATORS(array, "_Zna", "_ZdaPv")
