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
HIDDEN extern bool picket_is_watched;
/* Walks the heap, and hands any fault to the handler. */
HIDDEN void picket_process_check(void);
/* Writes to the log_path, or else to standard error. */
HIDDEN void picket_process_log(const char *text, size_t length);

/* threads.c. A thread's word is its context or, while calls are watched or the lanes are not the
 * widest, the complement of that. */
enum { THREAD_ENDED = -1 };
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
HIDDEN void picket_dispatch_free(void *block); /* which is not NULL */
HIDDEN void picket_dispatch_free_sized(void *block, size_t size, size_t alignment);
HIDDEN size_t picket_dispatch_size(const void *block);

/* redirect.c */
HIDDEN void picket_redirect_libc(void);

/* statistics.c */
HIDDEN void picket_log_statistics(void);

/* Whether calls go through report/trace.c. */
HOT_INLINE bool is_traced(void) {
    return UNLIKELY(picket_options.stacks || picket_options.guard > 0);
}

/* The widest lanes are reached by one test and one jump. */
#define PROCESS_CALL(path, dispatched, ...)                                                        \
    (LIKELY(picket_thread_word > 0)                                                                \
         ? WITH_LANES(LANE_BYTES_MAX, path, __VA_ARGS__, (thread_context *)picket_thread_word)     \
     : picket_thread_word < THREAD_ENDED && LIKELY(!picket_is_watched)                             \
         ? COMMON_PATH((thread_context *)~picket_thread_word, path, __VA_ARGS__)                   \
         : (dispatched))

HOT_INLINE void *process_alloc(size_t size) {
    return PROCESS_CALL(picket_alloc, picket_dispatch_alloc(size, 1), size);
}

/* The alignment is a power of two. */
HOT_INLINE void *process_alloc_aligned(size_t size, size_t alignment) {
    return PROCESS_CALL(picket_alloc_aligned, picket_dispatch_alloc(size, alignment), alignment,
                        size);
}

HOT_INLINE void *process_realloc(void *block, size_t size) {
    return block == NULL
               ? process_alloc(size)
               : PROCESS_CALL(picket_realloc, picket_dispatch_realloc(block, size), block, size);
}

HOT_INLINE void process_free(void *block) {
    if (LIKELY(block != NULL)) { /* looking it up would fault in two pages of the tables */
        PROCESS_CALL((void)picket_free, picket_dispatch_free(block), block);
    }
}

HOT_INLINE void process_free_sized(void *block, size_t size) {
    PROCESS_CALL((void)picket_free_sized, picket_dispatch_free_sized(block, size, 1), block, size);
}

#endif
