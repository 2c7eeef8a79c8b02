/* The one run of an instance. All of its state is in linear memory, which the page may copy and put
 * back to travel in time. */
#ifndef PICKET_VIEW_MACHINE_H
#define PICKET_VIEW_MACHINE_H

#include "bridge.h"
#include "script/heap_subject.h"

/* Bytes from the start of the region. */
typedef uint32_t region_offset;
#define NOWHERE UINT32_MAX

extern script_run *view_run;

/* The walker's finding on the heap as it stands, once the script has written where it must not. */
extern picket_fault view_damage;

region_offset view_offset_of(const void *address);

/* NULL if there is no heap, or its control block is damaged. */
picket_heap *view_readable_heap(void);

/* blocks.c. Keeps the present layout, if it is sound, to stand in past a damaged header. */
void view_remember_blocks(void);

#endif
