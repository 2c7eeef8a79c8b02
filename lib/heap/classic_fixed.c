/* Mem_Init and its family. */
#include "picket/classic.h"

#include "core/port.h"
#include "picket/heap.h"

static picket_heap *heap;

static void print_and_go_on(const picket_fault *fault, void *context) {
    (void)context;
    picket_port_print_fault(fault);
}

int Mem_Init(int size) {
    if (size < 1 || heap != NULL) {
        return -1;
    }
    heap = picket_heap_map((size_t)size, 0, &(picket_heap_options){.on_fault = print_and_go_on});
    return heap != NULL ? 0 : -1;
}

void *Mem_Alloc(int size) {
    return heap != NULL && size >= 0 ? picket_heap_alloc(heap, (size_t)size) : NULL;
}

int Mem_Free(void *block) {
    if (heap == NULL) {
        return block == NULL ? 0 : -1;
    }
    return picket_heap_free(heap, block) == PICKET_OK ? 0 : -1;
}

int Mem_Check(void) {
    picket_fault fault;
    if (heap == NULL || picket_heap_check(heap, &fault) == PICKET_OK) {
        return 0;
    }
    picket_port_print_fault(&fault);
    return -1;
}
