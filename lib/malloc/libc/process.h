/* The one instance that serves libc's and C++'s entry points. */
#ifndef PICKET_MALLOC_PROCESS_H
#define PICKET_MALLOC_PROCESS_H

#include "malloc/libc/options.h"
#include "malloc/slot.h"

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

/* dispatch.c: whole calls, for all that the common paths leave. A refusal sets errno. */
HIDDEN void *picket_dispatch_alloc(size_t size, size_t alignment);
HIDDEN void *picket_dispatch_alloc_long(size_t size);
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

/* Serves a short request inline, and leaves the others to `rest`. */
HOT_INLINE void *process_alloc_or(size_t size, void *(*rest)(size_t size)) {
    const intptr_t word = picket_thread_word;
    if (LIKELY(size <= SHORT_REQUEST_MAX) && LIKELY(word > 0)) {
        void *const block = try_alloc_short((thread_context *)word, size);
        if (LIKELY(block != NULL)) {
            return block;
        }
    }
    return rest(size);
}

HOT_INLINE void *process_alloc(size_t size) {
    return process_alloc_or(size, picket_dispatch_alloc_long);
}

HOT_INLINE void process_free(void *block) {
    const intptr_t word = picket_thread_word;
    if (UNLIKELY(word <= 0) || !try_free((thread_context *)word, block, NULL)) {
        picket_dispatch_free(block);
    }
}

HOT_INLINE void process_free_sized(void *block, size_t size) {
    const intptr_t word = picket_thread_word;
    if (UNLIKELY(word <= 0) || !try_free((thread_context *)word, block, &size)) {
        picket_dispatch_free_sized(block, size, 1);
    }
}

#endif
