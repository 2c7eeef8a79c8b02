#include "workload.h"

pool pool_create(size_t count, uint64_t seed) {
    return (pool){
        .blocks = granted(calloc(count, sizeof(uint8_t *))), .count = count, .random = seed};
}

uint8_t **pool_vacate(pool *blocks) {
    uint8_t **place = &blocks->blocks[random_below(&blocks->random, blocks->count)];
    blocks->checksum += retire(*place);
    return place;
}

void pool_churn(pool *blocks, size_t replacements) {
    pool own = *blocks; /* Threads' pools are neighbours in memory. */
    for (size_t i = 0; i < replacements; i++) {
        uint8_t **place = pool_vacate(&own);
        *place = new_block(random_size(&own.random, 8, 6));
    }
    *blocks = own;
}

uint64_t pool_destroy(pool *blocks) {
    for (size_t i = 0; i < blocks->count; i++) {
        blocks->checksum += retire(blocks->blocks[i]);
    }
    free(blocks->blocks);
    return blocks->checksum;
}

pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    require(pthread_create(&thread, NULL, run, argument) == 0, "pthread_create");
    return thread;
}

void join_thread(pthread_t thread) {
    require(pthread_join(thread, NULL) == 0, "pthread_join");
}
