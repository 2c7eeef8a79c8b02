/* The bare-metal build has no entropy. Without a secret, its keys must still differ by place. */
#include <stdio.h>
#include <string.h>

#include "picket/heap.h"

enum { BLOCKS = 32, SIZE = 16 };

static int distinct_canaries(int fill) {
    _Alignas(16) static unsigned char region[4096];
    memset(region, fill, sizeof region);
    picket_heap *const heap = picket_heap_create(region, sizeof region, NULL);
    bool seen[256] = {false};
    int count = 0;
    for (int i = 0; i < BLOCKS; i++) {
        const unsigned char *const block = picket_heap_alloc(heap, SIZE);
        count += !seen[block[SIZE]];
        seen[block[SIZE]] = true;
    }
    return count;
}

int main(void) {
    const int zeros = distinct_canaries(0);
    const int ones = distinct_canaries(0xFF);
    printf("first canary bytes: %d kinds over zeros, %d over ones\n", zeros, ones);
    return zeros < BLOCKS / 2 || ones < BLOCKS / 2;
}
