/* A heap over a region of exactly the stated size, whose handler records faults and returns. */
#ifndef PICKET_TEST_HEAP_FIXTURE_H
#define PICKET_TEST_HEAP_FIXTURE_H

#include <stdlib.h>
#include <string.h>

#include "picket/heap.h"
#include "support/testing.h"

typedef struct fixture {
    unsigned char *region;
    size_t size;
    picket_heap *heap;
    picket_fault fault; /* the first since the last expect_fault */
    unsigned faults;
} fixture;

/* The one heap that a test works on. Opening it ends the one before. */
extern fixture it;

picket_heap *open_heap_with(size_t size, picket_heap_options options);
picket_heap *open_heap(size_t size);
int close_heap(void **state);

/* An allocation that must succeed, filled with a pattern that depends on its size. */
unsigned char *filled_block(size_t size);
void expect_filled(const unsigned char *block, size_t length, size_t requested);

static inline picket_heap_stats stats(void) {
    return picket_heap_get_stats(it.heap);
}

void must_free(void *block);

/* Releases every held block, by making a request that cannot be served. */
void release_held(void);

void expect_healthy(void);

typedef struct diagnosis {
    picket_status kind;
    picket_rule rule;
    const void *block;
    size_t size;
    ptrdiff_t offset;
} diagnosis;

/* The handler was called exactly once since the last time, and with this. */
void expect_fault(picket_call call, diagnosis expected);

/* The walker finds this, whole and in steps, and does not call the handler. */
void expect_walker_finds(diagnosis expected);

/* Every size from 0 to 64, then large ones. Returns false past the last. */
bool nth_test_size(size_t index, size_t *size);
#define FOR_EACH_SIZE(size)                                                                        \
    for (size_t size##_index = 0, (size); nth_test_size(size##_index, &(size)); size##_index++)

/* A region that holds several blocks of this size. */
size_t region_for(size_t size);

uint32_t next_random(uint64_t *seed);

/* Runs `action` in a child. Gives what it wrote to stderr, and returns its wait status. */
int run_in_child(void (*action)(void), char *output, size_t capacity);

#define HEAP_TEST(test) cmocka_unit_test_teardown(test, close_heap)
#define TEST(name) static void name(__attribute__((unused)) void **state)

#endif
