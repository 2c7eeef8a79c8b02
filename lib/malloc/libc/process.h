/* The one instance that serves libc's and C++'s entry points. */
#ifndef PICKET_MALLOC_PROCESS_H
#define PICKET_MALLOC_PROCESS_H

#include "malloc/libc/options.h"
#include "malloc/paths/paths.h"

#define EXPORTED __attribute__((visibility("default")))

/* process.c */
HIDDEN extern process_options picket_options;
/* Sets the process up on first use. NULL if the system refuses the memory for that. */
HIDDEN instance *picket_process_heap(void);
/* Whether the options need every call to pass through dispatch.c. */
HIDDEN bool picket_process_is_watched(void);
/* Walks the heap, and hands any fault to the handler. */
HIDDEN void picket_process_check(void);
/* Writes to the log_path, or else to standard error. */
HIDDEN void picket_process_log(const char *text, size_t length);

/* threads.c. A thread's word is its context, if that is positive; then the common paths may run.
 * While calls are watched it is the context's complement. */
HIDDEN extern _Thread_local intptr_t picket_thread_word __attribute__((tls_model("initial-exec")));
HIDDEN void picket_threads_set_up(void);
HIDDEN void picket_threads_handle_forks(void);
/* Brings this thread's word into line with the options. */
HIDDEN void picket_thread_rewatch(void);
/* A context for one call, or NULL if memory is refused. Calls may nest. */
HIDDEN thread_context *picket_thread_enter(void);
HIDDEN void picket_thread_leave(thread_context *thread);

/* dispatch.c: calls from a thread whose word is not its context. A refusal sets errno. */
HIDDEN void *picket_dispatch_alloc(size_t size, size_t alignment);
HIDDEN void *picket_dispatch_realloc(void *block, size_t size);
HIDDEN void picket_dispatch_free(void *block);
HIDDEN void picket_dispatch_free_sized(void *block, size_t size, size_t alignment);
HIDDEN size_t picket_dispatch_size(const void *block);

/* statistics.c */
HIDDEN void picket_log_statistics(void);

/* Whether calls go through report/trace.c. */
HOT_INLINE bool is_traced(void) {
    return UNLIKELY(picket_options.stacks || picket_options.guard > 0);
}

/* Whether the common paths may run. */
HOT_INLINE bool has_open_context(thread_context **thread) {
    *thread = (thread_context *)picket_thread_word;
    return LIKELY(picket_thread_word > 0);
}

HOT_INLINE void *process_alloc(size_t size) {
    thread_context *thread;
    return has_open_context(&thread) ? COMMON_PATH(thread, picket_alloc, size)
                                     : picket_dispatch_alloc(size, 1);
}

/* The alignment is a power of two. */
HOT_INLINE void *process_alloc_aligned(size_t size, size_t alignment) {
    thread_context *thread;
    return has_open_context(&thread) ? COMMON_PATH(thread, picket_alloc_aligned, alignment, size)
                                     : picket_dispatch_alloc(size, alignment);
}

HOT_INLINE void *process_realloc(void *block, size_t size) {
    thread_context *thread;
    if (block == NULL) {
        return process_alloc(size);
    }
    return has_open_context(&thread) ? COMMON_PATH(thread, picket_realloc, block, size)
                                     : picket_dispatch_realloc(block, size);
}

HOT_INLINE void process_free(void *block) {
    thread_context *thread;
    if (has_open_context(&thread)) {
        COMMON_PATH(thread, picket_free, block);
    } else {
        picket_dispatch_free(block);
    }
}

HOT_INLINE void process_free_sized(void *block, size_t size) {
    thread_context *thread;
    if (has_open_context(&thread)) {
        COMMON_PATH(thread, picket_free_sized, block, size);
    } else {
        picket_dispatch_free_sized(block, size, 1);
    }
}

#endif
