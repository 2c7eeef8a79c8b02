#include "entry_points.h"

#include <cstdlib>
#include <malloc.h>
#include <new>
#include <picket/malloc.h>

using std::align_val_t;
using std::nothrow;

#define SOURCE(alignment, expression)                                                              \
    {                                                                                              \
#expression, alignment, [](size_t size) -> void * { return expression; }                   \
    }

#define SINK(call, takes, expression)                                                              \
    {                                                                                              \
#expression, call, takes,                                                                  \
            [](void *block, [[maybe_unused]] size_t size,                                          \
               [[maybe_unused]] size_t alignment) -> bool { return expression; }                   \
    }
#define FREES(takes, statement) SINK(PICKET_CALL_FREE, takes, ((statement), false))
#define RESIZES(expression) SINK(PICKET_CALL_REALLOC, TAKES_POINTER, expression)

static void *through_posix_memalign(size_t alignment, size_t size) {
    void *block = nullptr;
    return posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}

static void *resized(size_t from, size_t to) {
    return realloc(to > 0 ? malloc(from) : nullptr, to);
}

const source sources[] = {
    SOURCE(0, malloc(size)),
    SOURCE(0, calloc(size, 1)),
    SOURCE(0, reallocarray(nullptr, 1, size)),
    SOURCE(0, resized(size - 1, size)),
    SOURCE(0, resized(size + 1, size)),
    SOURCE(0, resized(size / 2, size)),
    SOURCE(0, resized(size * 3, size)),
    SOURCE(64, aligned_alloc(64, size)),
    SOURCE(1 << 21, memalign(1 << 21, size)),
    SOURCE(4096, through_posix_memalign(4096, size)),
    SOURCE(4096, valloc(size)),
    SOURCE(0, operator new(size)),
    SOURCE(0, operator new[](size)),
    SOURCE(0, operator new(size, nothrow)),
    SOURCE(0, operator new[](size, nothrow)),
    SOURCE(128, operator new(size, align_val_t(128))),
    SOURCE(128, operator new[](size, align_val_t(128))),
    SOURCE(32, operator new(size, align_val_t(32), nothrow)),
    SOURCE(32, operator new[](size, align_val_t(32), nothrow)),
    {},
};

const sink sinks[] = {
    FREES(TAKES_POINTER, free(block)),
    RESIZES(realloc(block, size * 2 + 100)),
    RESIZES(realloc(block, size + 1)),
    RESIZES(realloc(block, size / 2 + 1)),
    RESIZES(realloc(block, size > 0 ? size : 1)),
    RESIZES(realloc(block, 0)),
    RESIZES(reallocarray(block, size + 1, 2)),
    SINK(PICKET_CALL_SIZE, TAKES_POINTER, malloc_usable_size(block)),
    FREES(TAKES_SIZE, free_sized(block, size)),
    FREES(TAKES_SIZE_AND_ALIGNMENT, free_aligned_sized(block, alignment, size)),
    FREES(TAKES_POINTER, operator delete(block)),
    FREES(TAKES_POINTER, operator delete[](block)),
    FREES(TAKES_POINTER, operator delete(block, nothrow)),
    FREES(TAKES_POINTER, operator delete[](block, nothrow)),
    FREES(TAKES_POINTER, operator delete(block, align_val_t(alignment))),
    FREES(TAKES_POINTER, operator delete[](block, align_val_t(alignment))),
    FREES(TAKES_POINTER, operator delete(block, align_val_t(alignment), nothrow)),
    FREES(TAKES_POINTER, operator delete[](block, align_val_t(alignment), nothrow)),
    FREES(TAKES_SIZE, operator delete(block, size)),
    FREES(TAKES_SIZE, operator delete[](block, size)),
    FREES(TAKES_SIZE_AND_ALIGNMENT, operator delete(block, size, align_val_t(alignment))),
    FREES(TAKES_SIZE_AND_ALIGNMENT, operator delete[](block, size, align_val_t(alignment))),
    {},
};
