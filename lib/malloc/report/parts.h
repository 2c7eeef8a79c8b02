/* What the files of this folder ask of each other, beyond stacks and the history. */
#ifndef PICKET_MALLOC_REPORT_PARTS_H
#define PICKET_MALLOC_REPORT_PARTS_H

#include "malloc/layout.h"
#include "malloc/report/history.h"

/* report.c. `access` is what the instruction did, such as "read". Call it in the signal handler. */
HIDDEN void picket_print_bad_access(const block_record *record, const void *address,
                                    const char *access);

/* trap.c. Reports a SIGSEGV on or beside a recorded block, and passes on any other. */
HIDDEN void picket_trap_start(size_t page_size);

/* hold.c. Takes a claimed range and frees it, but only after many others; until then it is
 * protected. Both leave any fault in the context. */
HIDDEN void picket_hold(thread_context *thread, large_range *range);
/* Frees all that is held, and returns whether there was any. */
HIDDEN bool picket_release_held(thread_context *thread);

#endif
