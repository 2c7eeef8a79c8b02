/* Whole calls on the process's instance. Every call comes here while the options watch them. */
#include <errno.h>

#include "malloc/libc/process.h"
#include "malloc/report/report.h"

static _Atomic uint64_t calls;

static thread_context *begin_call(void) {
    thread_context *const thread = picket_thread_enter();
    if (UNLIKELY(picket_options.check_every > 0) && ++calls % picket_options.check_every == 0) {
        picket_process_check();
    }
    return thread;
}

void *picket_dispatch_alloc(size_t size, size_t alignment) {
    thread_context *const thread = begin_call();
    void *block = NULL;
    if (thread != NULL && is_traced()) {
        block = picket_traced_alloc(thread, alignment, size);
    } else if (thread != NULL) {
        block = alignment <= MIN_ALIGNMENT ? picket_instance_alloc(thread, size)
                                           : picket_instance_alloc_aligned(thread, alignment, size);
    }
    picket_thread_leave(thread);
    if (block == NULL) {
        errno = ENOMEM;
    }
    return block;
}

void *picket_dispatch_realloc(void *block, size_t size) {
    thread_context *const thread = begin_call();
    void *resized = NULL;
    if (thread != NULL) {
        resized =
            (is_traced() ? picket_traced_realloc : picket_instance_realloc)(thread, block, size);
    }
    picket_thread_leave(thread);
    if (resized == NULL && size > 0) {
        errno = ENOMEM;
    }
    return resized;
}

void picket_dispatch_free(void *block) {
    thread_context *const thread = begin_call();
    if (thread != NULL) {
        (is_traced() ? picket_traced_free : picket_instance_free)(thread, block);
        picket_thread_leave(thread);
    }
}

void picket_dispatch_free_sized(void *block, size_t size, size_t alignment) {
    thread_context *const thread = block != NULL ? begin_call() : NULL;
    if (thread != NULL) {
        (is_traced() ? picket_traced_free_sized : picket_instance_free_sized)(thread, block,
                                                                              alignment, size);
        picket_thread_leave(thread);
    }
}

size_t picket_dispatch_size(const void *block) {
    thread_context *const thread = block != NULL ? begin_call() : NULL;
    const size_t size = thread != NULL ? picket_instance_size(thread, block) : 0;
    picket_thread_leave(thread);
    return size;
}
