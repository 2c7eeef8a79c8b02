/* A write after free is found wherever the freed block has come to rest. */
#include "process.h"
#include "support/testing.h"

#include <malloc.h>
#include <picket/malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static const size_t sizes[] = {24, 600, 5000, 70000};
static size_t size;

static picket_fault reported;

static void record_fault(const picket_fault *fault, void *unused) {
    (void)unused;
    reported = *fault;
}

static void assert_names(const char *damaged) {
    assert_int_equal(reported.kind, PICKET_WRITE_AFTER_FREE);
    assert_ptr_equal((const char *)reported.block + reported.offset, damaged);
}

/* Returns false if the write would have raised SIGSEGV. */
static bool damage(char *freed) {
    const bool writable = !is_protected(freed);
    if (writable) {
        *freed = '!';
    }
    return writable;
}

static void assert_churn_finds_a_write_to(char *freed) {
    if (damage(freed)) {
        for (size_t i = 0; reported.kind == PICKET_OK && (i < 500 || i * size < 256 * KIB); i++) {
            free(malloc(size));
        }
        assert_names(freed);
    }
}

enum { THREADS = 100 };
static char *freed_by[THREADS];
static sem_t has_freed;
static sem_t may_exit;

static void *free_and_sleep(void *freed) {
    free(*(char **)freed = filled_block(size));
    sem_post(&has_freed);
    sem_wait(&may_exit);
    return NULL;
}

static void start_sleepers(pthread_t *threads) {
    sem_init(&has_freed, 0, 0);
    sem_init(&may_exit, 0, 0);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, free_and_sleep, &freed_by[i]), 0);
        sem_wait(&has_freed);
    }
}

static void with_one_of_many_sleeping_threads(void) {
    pthread_t threads[THREADS];
    start_sleepers(threads);
    assert_churn_finds_a_write_to(freed_by[THREADS / 2]);
}

static void with_one_of_many_exited_threads(void) {
    pthread_t threads[THREADS];
    start_sleepers(threads);
    for (size_t i = 0; i < THREADS; i++) {
        sem_post(&may_exit);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    assert_churn_finds_a_write_to(freed_by[THREADS / 2]);
}

/* Allocates 3 MiB, frees all but one block in `kept_every`, and returns one from the middle. */
static char *free_a_crowd(size_t kept_every) {
    const size_t count = 3 * MIB / size;
    char **blocks = calloc(count, sizeof *blocks);
    for (size_t i = 0; i < count; i++) {
        blocks[i] = filled_block(size);
    }
    for (size_t i = 0; i < count; i++) {
        if (i % kept_every != 0) {
            free(blocks[i]);
        }
    }
    return blocks[count / 2 | 1];
}

static void among_live_blocks(void) {
    assert_churn_finds_a_write_to(free_a_crowd(2));
}

static void in_an_emptied_slab(void) {
    assert_churn_finds_a_write_to(free_a_crowd(SIZE_MAX));
}

/* Too late for the recheck, so it must be found before the memory is used again. */
static void assert_reuse_finds_a_write_to(char *freed) {
    if (damage(freed)) {
        assert_int_equal(picket_malloc_check(&reported), PICKET_WRITE_AFTER_FREE);
        assert_names(freed);
        reported.kind = PICKET_OK;
        for (size_t i = 0; reported.kind == PICKET_OK && i < 8 * MIB / size; i++) {
            const void *block = calloc(size, 1);
            if (block) {
                assert_all_bytes(block, size, 0);
            }
        }
        assert_names(freed);
    }
}

static void long_after_the_free(void) {
    char *freed = free_a_crowd(2);
    for (size_t i = 0; i < 20000; i++) {
        free(malloc(size));
    }
    assert_reuse_finds_a_write_to(freed);
}

static void on_pages_that_were_given_back(void) {
    char *freed = free_a_crowd(SIZE_MAX);
    malloc_trim(0);
    assert_reuse_finds_a_write_to(freed);
}

static void run_case(const void *test) {
    picket_malloc_set_fault_handler(record_fault, NULL);
    ((const isolated_test *)test)->body();
}

static void at_each_size(void **state) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size = sizes[i];
        const outcome result = run_child(run_case, *state);
        if (result.status != 0) {
            fail_msg("size %zu: wait status %#x\n%s", size, (unsigned)result.status, result.errors);
        }
    }
}

// clang-format off
#define PARKED(body) {#body, at_each_size, NULL, NULL, &(isolated_test){body}}
// clang-format on

int main(void) {
    const struct CMUnitTest tests[] = {
        PARKED(with_one_of_many_sleeping_threads),
        PARKED(with_one_of_many_exited_threads),
        PARKED(among_live_blocks),
        PARKED(in_an_emptied_slab),
        PARKED(long_after_the_free),
        PARKED(on_pages_that_were_given_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
