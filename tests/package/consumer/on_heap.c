#include <picket/heap.h>
#include <stdio.h>

int main(void) {
    static unsigned char region[4096];
    picket_heap *const heap = picket_heap_create(region, sizeof region, NULL);
    char *const block = picket_heap_alloc(heap, 13);
    block[13] = 'x';
    puts(picket_status_name(picket_heap_check(heap, NULL)));
    return 0;
}
