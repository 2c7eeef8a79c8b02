/* The one oracle of the region heap that knows the layout of its control block. */
#ifndef PICKET_SCRIPT_HEAP_CONTROL_H
#define PICKET_SCRIPT_HEAP_CONTROL_H

#include "picket/heap.h"

/* NONE for a byte that may be unused, or whose rule depends on its new value. */
picket_rule script_heap_rule_for(const picket_heap *heap, size_t offset);

#endif
