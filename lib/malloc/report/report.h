/* Reports for real programs, on top of the process's one instance. Nothing here allocates. */
#ifndef PICKET_MALLOC_REPORT_H
#define PICKET_MALLOC_REPORT_H

#include "malloc/instance.h"

/* Prints the fault, the damaged bytes, the current stack and what is recorded of the block. */
HIDDEN void picket_print_report(const picket_fault *fault);

/* Call once, if the option `stacks` or `guard` is on. The traced calls then take the place of the
 * instance's own, and keep their contracts. They accept blocks that were allocated earlier. */
HIDDEN void picket_trace_start(instance *heap);

/* May allocate, and takes a lock that libc holds while it allocates: not for a first call. */
HIDDEN void picket_list_leaks_at_exit(instance *heap);

HIDDEN void *picket_traced_alloc(thread_context *thread, size_t alignment, size_t size);
HIDDEN void *picket_traced_realloc(thread_context *thread, void *block, size_t size);
HIDDEN picket_status picket_traced_free(thread_context *thread, void *block);
HIDDEN picket_status picket_traced_free_sized(thread_context *thread, void *block, size_t alignment,
                                              size_t size);

#endif
