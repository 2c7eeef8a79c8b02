/* The shared library's way to the C++ runtime, which it must not load into a C program. */
#include <dlfcn.h>
#include <stdlib.h>

#include "malloc/libc/cxx.h"

typedef new_handler *handler_getter(void);
extern handler_getter get_new_handler __asm__(GET_NEW_HANDLER) __attribute__((weak));
extern new_handler throw_bad_alloc __asm__(THROW_BAD_ALLOC) __attribute__((weak));

static const char runtimes[][16] = {"libstdc++.so.6", "libc++.so.1"};

/* Also finds a runtime that came with a plugin, after this library was bound. */
static void *find_in_runtime(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    for (size_t i = 0; found == NULL && i < sizeof runtimes / sizeof runtimes[0]; i++) {
        void *const runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        if (runtime != NULL) {
            found = dlsym(runtime, name);
            dlclose(runtime);
        }
    }
    return found;
}

void picket_cxx_out_of_memory(void) {
    handler_getter *const get = get_new_handler != NULL
                                    ? get_new_handler
                                    : (handler_getter *)find_in_runtime(GET_NEW_HANDLER);
    new_handler *action = get != NULL ? get() : NULL;
    if (action == NULL) {
        action = throw_bad_alloc != NULL ? throw_bad_alloc
                                         : (new_handler *)find_in_runtime(THROW_BAD_ALLOC);
    }
    /* A runtime that was linked statically may have left that function out. */
    if (action == NULL && dlopen(runtimes[0], RTLD_LAZY) != NULL) {
        action = (new_handler *)find_in_runtime(THROW_BAD_ALLOC);
    }
    if (action == NULL) {
        static const char text[] = "picket: out of memory, and no C++ runtime to throw bad_alloc\n";
        picket_process_log(text, sizeof text - 1);
        abort();
    }
    action();
}

/* A nothrow form must catch what a handler or a replaced new throws, which C cannot. So those cases
 * go to the runtime's own version of that form, which calls the throwing one. */
static void *new_nothrow(const char *name, bool array, size_t size, const void *tag) {
    const bool is_own = picket_cxx_owns_new(array, false);
    void *const block = is_own ? process_alloc(size) : NULL;
    if (LIKELY(block != NULL)) {
        return block;
    }
    void *(*const catching)(size_t, const void *) = find_in_runtime(name);
    if (catching != NULL) {
        return catching(size, tag);
    }
    return is_own ? NULL : (array ? cxx_new_array : cxx_new)(size);
}

static void *new_aligned_nothrow(const char *name, bool array, size_t size, size_t alignment,
                                 const void *tag) {
    const bool is_own = picket_cxx_owns_new(array, true);
    void *const block =
        is_own && is_power_of_two(alignment) ? picket_dispatch_alloc(size, alignment) : NULL;
    if (LIKELY(block != NULL)) {
        return block;
    }
    void *(*const catching)(size_t, size_t, const void *) = find_in_runtime(name);
    if (catching != NULL) {
        return catching(size, alignment, tag);
    }
    return is_own ? NULL : (array ? cxx_new_array_aligned : cxx_new_aligned)(size, alignment);
}

#define NEW_NOTHROW "_ZnwmRKSt9nothrow_t"
void *cxx_new_nothrow(size_t size, const void *tag) REPLACEABLE(NEW_NOTHROW);
void *cxx_new_nothrow(size_t size, const void *tag) {
    return new_nothrow(NEW_NOTHROW, false, size, tag);
}

#define NEW_ARRAY_NOTHROW "_ZnamRKSt9nothrow_t"
void *cxx_new_array_nothrow(size_t size, const void *tag) REPLACEABLE(NEW_ARRAY_NOTHROW);
void *cxx_new_array_nothrow(size_t size, const void *tag) {
    return new_nothrow(NEW_ARRAY_NOTHROW, true, size, tag);
}

#define NEW_ALIGNED_NOTHROW "_ZnwmSt11align_val_tRKSt9nothrow_t"
void *cxx_new_aligned_nothrow(size_t size, size_t alignment, const void *tag)
    REPLACEABLE(NEW_ALIGNED_NOTHROW);
void *cxx_new_aligned_nothrow(size_t size, size_t alignment, const void *tag) {
    return new_aligned_nothrow(NEW_ALIGNED_NOTHROW, false, size, alignment, tag);
}

#define NEW_ARRAY_ALIGNED_NOTHROW "_ZnamSt11align_val_tRKSt9nothrow_t"
void *cxx_new_array_aligned_nothrow(size_t size, size_t alignment, const void *tag)
    REPLACEABLE(NEW_ARRAY_ALIGNED_NOTHROW);
void *cxx_new_array_aligned_nothrow(size_t size, size_t alignment, const void *tag) {
    return new_aligned_nothrow(NEW_ARRAY_ALIGNED_NOTHROW, true, size, alignment, tag);
}
