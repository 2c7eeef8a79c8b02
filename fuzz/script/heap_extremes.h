/* Region heaps of sizes that no fuzz target could fill. */
#ifndef PICKET_SCRIPT_HEAP_EXTREMES_H
#define PICKET_SCRIPT_HEAP_EXTREMES_H

#include "script/runner.h"

/* Makes heaps of `size` bytes that may grow to `limit`, and takes each to its end. */
void script_try_another_heap(script_run *run, size_t size, size_t limit);

#endif
