/* A user's program on a region heap, run under ASan and Valgrind. Its argument names its bug. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "picket/heap.h"

enum { REGION = 1 << 16 };

static volatile char sink;

__attribute__((noinline)) static void read_byte(const char *byte) {
    sink = *(const volatile char *)byte;
}

__attribute__((noinline)) static void write_byte(char *byte) {
    *(volatile char *)byte = 1;
}

static void use(char *block, size_t kept, size_t size) {
    for (size_t i = 0; i < kept; i++) {
        if (block[i] != 'x') {
            abort();
        }
    }
    memset(block, 'x', size);
}

/* Every path of the allocator, in a region tight enough for relief and sliding. */
static void behave(picket_heap *heap) {
    char *blocks[16] = {0};
    size_t sizes[16] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 3000; step++) {
        const int slot = rand_r(&seed) % 16;
        const size_t size = (size_t)rand_r(&seed) % (step % 3 == 0 ? 20000 : 100);
        char *block = NULL;
        if (step % 4 < 2) {
            block = picket_heap_realloc(heap, blocks[slot], size);
        } else {
            picket_heap_free(heap, blocks[slot]);
            blocks[slot] = NULL;
            sizes[slot] = 0;
            block = step % 4 == 2 ? picket_heap_alloc_aligned(heap, 128, size)
                                  : picket_heap_calloc(heap, 1, size);
            if (step % 4 == 3 && block != NULL && size > 0 && block[size - 1] != 0) {
                abort();
            }
        }
        if (block != NULL) {
            use(block, size < sizes[slot] ? size : sizes[slot], size);
            blocks[slot] = block;
            sizes[slot] = size;
        }
        if (step % 100 == 0 && picket_heap_check(heap, NULL) != PICKET_OK) {
            abort();
        }
    }
}

static void run_correctly(void) {
    char *const region = malloc(REGION);
    /* A second heap over one that was never destroyed, as after a reset. */
    behave(picket_heap_create(region + 3, REGION - 3, NULL));
    picket_heap *heap = picket_heap_create(region + 3, REGION / 2, NULL);
    picket_heap_extend(heap, REGION / 2 - 3);
    behave(heap);
    picket_heap_destroy(heap);
    memset(region, 1, REGION); /* no poison outlives the heap */
    free(region);

    for (int round = 0; round < 2; round++) {
        heap = picket_heap_map(4096, REGION, NULL);
        behave(heap);
        picket_heap_unmap(heap);
        /* Nor is the next mapping at that address poisoned. */
        char *const next =
            mmap(heap, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (next == MAP_FAILED) {
            abort();
        }
        memset(next, 1, REGION);
        munmap(next, REGION);
    }
    puts("no report");
}

int main(int argc, char **argv) {
    const char *const bug = argc > 1 ? argv[1] : "none";
    if (strcmp(bug, "none") == 0) {
        run_correctly();
        return 0;
    }
    static char region[REGION];
    picket_heap *const heap = picket_heap_create(region, sizeof region, NULL);
    char *const block = picket_heap_alloc(heap, 13);
    if (strcmp(bug, "overflow-read") == 0) {
        read_byte(block + 13);
    } else if (strcmp(bug, "underflow-write") == 0) {
        write_byte(block - 1);
    } else if (strcmp(bug, "read-after-shrink") == 0) {
        read_byte((char *)picket_heap_realloc(heap, block, 5) + 5);
    } else {
        picket_heap_free(heap, block);
        read_byte(block + 3);
    }
    return 0;
}
