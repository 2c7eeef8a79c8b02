/* One heap shared through its lock hooks, with a check running beside the allocations. */
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>

enum { WORKERS = 3, STEPS = 5000 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int working;
static atomic_int failures;

static void lock(void *context) {
    pthread_mutex_lock(context);
}

static void unlock(void *context) {
    pthread_mutex_unlock(context);
}

static void *work(void *argument) {
    uint64_t seed = (uintptr_t)argument;
    unsigned char *blocks[32] = {0};
    for (int step = 0; step < STEPS; step++) {
        unsigned char **const slot = &blocks[next_random(&seed) % COUNT_OF(blocks)];
        const size_t size = 1 + next_random(&seed) % 300;
        failures += *slot != NULL && **slot != (unsigned char)(uintptr_t)argument;
        if (step % 2 == 0) {
            failures += picket_heap_free(it.heap, *slot) != PICKET_OK;
            *slot = picket_heap_calloc(it.heap, 1, size);
        } else {
            *slot = picket_heap_realloc(it.heap, *slot, size);
        }
        memset(*slot, (int)(uintptr_t)argument, size);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        failures += picket_heap_free(it.heap, blocks[i]) != PICKET_OK;
    }
    working--;
    return NULL;
}

TEST(threads_share_a_locked_heap) {
    open_heap_with(1 << 18,
                   (picket_heap_options){.lock = lock, .unlock = unlock, .context = &mutex});
    pthread_t workers[WORKERS];
    working = WORKERS;
    for (uintptr_t i = 0; i < WORKERS; i++) {
        assert_int_equal(pthread_create(&workers[i], NULL, work, (void *)(i + 1)), 0);
    }
    for (int checks = 0; working > 0 && checks < 2000; checks++) {
        failures += picket_heap_check(it.heap, NULL) != PICKET_OK;
        failures += picket_heap_get_stats(it.heap).live_blocks > WORKERS * 32;
    }
    for (size_t i = 0; i < WORKERS; i++) {
        pthread_join(workers[i], NULL);
    }
    assert_int_equal(failures, 0);
    assert_int_equal(picket_heap_get_stats(it.heap).live_blocks, 0);
    expect_healthy();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(threads_share_a_locked_heap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
