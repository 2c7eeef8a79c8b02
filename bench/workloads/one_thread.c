#include "workload.h"

uint64_t churn(void) {
    pool blocks = pool_create(20000, 1);
    pool_churn(&blocks, 10000000);
    return pool_destroy(&blocks);
}

/* The heap swells and empties, with other sizes each time, so each burst needs fresh memory. */
uint64_t bursts(void) {
    enum { BURSTS = 48, BURST_BYTES = 16 * MIB, SMALLEST = 32 };
    uint64_t checksum = 0;
    for (size_t burst = 0; burst < BURSTS; burst++) {
        const size_t least = (size_t)SMALLEST << (burst % 8);
        pool blocks = pool_create(BURST_BYTES / (2 * least), burst);
        for (size_t i = 0; i < blocks.count; i++) {
            blocks.blocks[i] = new_block(random_size(&blocks.random, least, 2));
        }
        checksum += pool_destroy(&blocks);
    }
    return checksum;
}

/* Grows several buffers in turn, so that each stands in the others' way. */
static uint64_t grow_buffers(size_t count, size_t step, size_t percent, size_t limit) {
    pool buffers = pool_create(count, 0);
    for (size_t size = 0; size < limit;) {
        const size_t more = step + size * percent / 100;
        for (size_t i = 0; i < count; i++) {
            buffers.blocks[i] = granted(realloc(buffers.blocks[i], size + more));
            filled(buffers.blocks[i] + size, more);
        }
        size += more;
    }
    return pool_destroy(&buffers);
}

uint64_t realloc_growth(void) {
    uint64_t checksum = 0;
    for (size_t round = 0; round < 10; round++) {
        checksum += grow_buffers(10000, 7, 0, 300);               /* strings, a word at a time */
        checksum += grow_buffers(1000, 16, 100, (size_t)8 * KIB); /* vectors that double */
        checksum += grow_buffers(2, 8, 0, (size_t)2 * MIB);       /* one element at a time */
        checksum += grow_buffers(2, 64, 50, (size_t)16 * MIB);    /* files read whole */
    }
    return checksum;
}

uint64_t large_blocks(void) {
    pool blocks = pool_create(32, 2);
    for (size_t i = 0; i < 4000; i++) {
        uint8_t **place = pool_vacate(&blocks);
        *place = new_block(random_size(&blocks.random, (size_t)64 * KIB, 7));
    }
    return pool_destroy(&blocks);
}

/* Mostly small records, and now and then a big table that is barely used. */
uint64_t zeroed_blocks(void) {
    pool blocks = pool_create(8000, 3);
    for (size_t i = 0; i < 4000000; i++) {
        const size_t size = i % 2048 ? random_size(&blocks.random, 16, 7)
                                     : random_size(&blocks.random, (size_t)16 * KIB, 8);
        uint8_t *block = granted(calloc(size, 1));
        blocks.checksum += block[size / 2] + block[size - 1];
        block[0] = (uint8_t)size;
        *pool_vacate(&blocks) = block;
    }
    return pool_destroy(&blocks);
}

/* Mostly vector and cache-line alignment, and sometimes a page's. */
uint64_t aligned_blocks(void) {
    pool blocks = pool_create(8000, 4);
    for (size_t i = 0; i < 3000000; i++) {
        const size_t alignment = i % 32 ? (size_t)32 << random_below(&blocks.random, 3) : 4096;
        const size_t size = alignment * (1 + random_below(&blocks.random, 4));
        uint8_t **place = pool_vacate(&blocks);
        *place = filled(aligned_alloc(alignment, size), size);
        blocks.checksum += (uintptr_t)*place % alignment;
    }
    return pool_destroy(&blocks);
}
