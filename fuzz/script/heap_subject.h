/* The region heap as a subject. */
#ifndef PICKET_SCRIPT_HEAP_SUBJECT_H
#define PICKET_SCRIPT_HEAP_SUBJECT_H

#include "picket/heap.h"
#include "script/runner.h"

extern const picket_subject script_heap_subject;

/* The heap of a run on that subject, for statistics and iteration; NULL if none was created,
 * or the script sets an interface. Iterating a damaged heap between steps does not affect the
 * verdict. */
picket_heap *script_heap_of(const script_run *run);

/* The options that a header stands for, without callbacks. */
picket_heap_options script_heap_options(const script_header *header);

#endif
