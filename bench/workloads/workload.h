/* What the workloads share. Each does a fixed, seeded amount of work, writes to the memory that it
 * gets, and returns a checksum of what it read back, which must not depend on the allocator. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static inline void require(int holds, const char *what) {
    if (!holds) {
        (void)fprintf(stderr, "%s failed\n", what);
        exit(EXIT_FAILURE);
    }
}

static inline void *granted(void *block) {
    require(block != NULL, "an allocation");
    return block;
}

static inline size_t random_below(uint64_t *state, size_t limit) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(((*state >> 32) * limit) >> 32);
}

/* From `least` up to `least << octaves`, each doubling as likely as the next. */
static inline size_t random_size(uint64_t *state, size_t least, size_t octaves) {
    const size_t floor = least << random_below(state, octaves);
    return floor + random_below(state, floor);
}

/* Writes the whole block, as a program would. */
static inline uint8_t *filled(void *block, size_t size) {
    return memset(granted(block), (int)(size | 1), size);
}

static inline uint8_t *new_block(size_t size) {
    return filled(malloc(size), size);
}

/* Frees a block, or NULL, and returns its share of the checksum. */
static inline uint64_t retire(uint8_t *block) {
    const uint64_t first = block ? block[0] : 0;
    free(block);
    return first;
}

/* Blocks that are replaced at random, so that their lifetimes vary. */
typedef struct pool {
    uint8_t **blocks;
    size_t count;
    uint64_t random;
    uint64_t checksum;
} pool;

pool pool_create(size_t count, uint64_t seed);
/* Frees a random block, and returns its place for the caller to fill. */
uint8_t **pool_vacate(pool *blocks);
/* Replaces blocks with new ones of 8 to 511 bytes. */
void pool_churn(pool *blocks, size_t replacements);
/* Frees everything, and returns the checksum. */
uint64_t pool_destroy(pool *blocks);

pthread_t start_thread(void *(*run)(void *), void *argument);
void join_thread(pthread_t thread);

uint64_t churn(void);
uint64_t bursts(void);
uint64_t realloc_growth(void);
uint64_t large_blocks(void);
uint64_t zeroed_blocks(void);
uint64_t aligned_blocks(void);

uint64_t producer_consumer(void);
uint64_t successors(void);
uint64_t many_threads(void);
uint64_t thread_start(void);
uint64_t process_start(void);
uint64_t short_life(void);

#endif
