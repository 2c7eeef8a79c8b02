#ifndef PICKET_HEAP_WALKER_H
#define PICKET_HEAP_WALKER_H

#include "heap/inspect.h"

/* picket_heap_check, for a caller that has entered the heap. */
HIDDEN picket_status picket_heap_walk(probe *view);

#endif
