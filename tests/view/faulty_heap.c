/* Gives the viewer's heap three bugs, through the linker's --wrap. */
#include <stddef.h>

enum { CRASHES = 666, IS_MISALIGNED = 667, DAMAGES_ITS_CANARY = 668 };

void *__real_picket_heap_alloc(void *heap, size_t size);

void *__wrap_picket_heap_alloc(void *heap, size_t size) {
    unsigned char *const block = __real_picket_heap_alloc(heap, size);
    if (size == CRASHES) {
        __builtin_trap();
    }
    if (size == DAMAGES_ITS_CANARY) {
        block[size + 1] = 0; /* the model itself looks at the first byte */
    }
    return size == IS_MISALIGNED ? block + 4 : block;
}
