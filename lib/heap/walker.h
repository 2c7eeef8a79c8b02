#ifndef PICKET_HEAP_WALKER_H
#define PICKET_HEAP_WALKER_H

#include "heap/control.h"

/* picket_heap_check, for a caller that has entered the heap. */
HIDDEN picket_status picket_heap_walk(const picket_heap *heap, picket_fault *fault);

#endif
