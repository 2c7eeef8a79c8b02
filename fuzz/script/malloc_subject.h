/* A fresh instance of the process allocator as a subject. Its threads are played by one, in the
 * script's order. */
#ifndef PICKET_SCRIPT_MALLOC_SUBJECT_H
#define PICKET_SCRIPT_MALLOC_SUBJECT_H

#include "picket/malloc.h"
#include "script/runner.h"

extern const picket_subject script_malloc_subject;

/* Of a run on that subject; zeros if no instance was created, or once the run has finished. */
picket_malloc_statistics script_malloc_statistics(const script_run *run);

#endif
