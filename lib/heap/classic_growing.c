/* getmem and its family. */
#include "picket/classic.h"

#include <inttypes.h>

#include "core/port.h"
#include "picket/heap.h"

enum { LEAST_GROWTH = 12000 };

static picket_heap *heap;

void *getmem(uintptr_t size) {
    if (size == 0) {
        return NULL;
    }
    /* Growth needs its addresses reserved; under a limit on those, settle for fewer. */
    for (size_t most = PICKET_HEAP_MAX_REGION; heap == NULL && most >= LEAST_GROWTH; most /= 2) {
        heap = picket_heap_map(LEAST_GROWTH, most, &(picket_heap_options){.address_order = true});
    }
    return heap != NULL ? picket_heap_alloc(heap, size) : NULL;
}

void freemem(void *block) {
    if (heap != NULL) {
        picket_heap_free(heap, block);
    } else if (block != NULL) {
        picket_port_fail(&(picket_fault){.kind = PICKET_INVALID_POINTER,
                                         .call = PICKET_CALL_FREE,
                                         .block = block,
                                         .size = PICKET_SIZE_UNKNOWN});
    }
}

static void give(uintptr_t *wanted, size_t value) {
    if (wanted != NULL) {
        *wanted = value;
    }
}

void get_mem_stats(uintptr_t *total, uintptr_t *free_bytes, uintptr_t *free_blocks) {
    const picket_heap_stats stats =
        heap != NULL ? picket_heap_get_stats(heap) : (picket_heap_stats){0};
    give(total, stats.region_bytes);
    give(free_bytes, stats.free_bytes + stats.held_bytes);
    give(free_blocks, stats.free_blocks + stats.held_blocks);
}

static bool print_if_freed(const picket_heap_block *block, void *out) {
    const bool is_held = block->state == PICKET_BLOCK_HELD;
    return (!is_held && block->state != PICKET_BLOCK_FREE) ||
           fprintf(out, "0x%016" PRIxPTR " 0x%08zx%s\n", (uintptr_t)block->address, block->span,
                   is_held ? " held" : "") > 0;
}

void print_heap(FILE *out) {
    if (heap != NULL) {
        picket_heap_iterate(heap, print_if_freed, out);
    }
}

void check_heap(void) {
    picket_fault fault;
    if (heap != NULL && picket_heap_check(heap, &fault) != PICKET_OK) {
        picket_port_fail(&fault);
    }
}
