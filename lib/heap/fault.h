/* The cold path. The fast paths only know that something is wrong; these find out what, tell the
 * handler and, if it returns, give the status for the call to fail with. */
#ifndef PICKET_HEAP_FAULT_H
#define PICKET_HEAP_FAULT_H

#include "heap/inspect.h"

HIDDEN COLD picket_status picket_heap_report(const probe *view);

/* For a pointer that did not pass as a live block, or that came with a wrong size. Changes
 * nothing. */
HIDDEN COLD picket_status picket_heap_reject(const picket_heap *heap, picket_call call,
                                             const void *pointer);

/* For damage met anywhere else. Reports all of it, retires the damaged freed blocks, and rebuilds
 * the lists from the headers. */
HIDDEN COLD picket_status picket_heap_salvage(picket_heap *heap, picket_call call);

#endif
