/* Real threads on one instance: hand-offs, exits, trimming, freezing and walking beside allocation.
 * Each thread's calls follow from the seed; only their interleaving varies. Made for TSan.
 * Usage: test_malloc_threads [ROUNDS [FIRST_SEED]] */
#include "core/canary.h"
#include "malloc/instance.h"
#include "support/testing.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WORKERS = 4, GENERATIONS = 4, STEPS = 1500, OWN_BLOCKS = 64, MAILBOXES = 32 };

static unsigned long rounds = 3;
static unsigned long first_seed = 1;

typedef struct arena {
    instance *heap;
    void *_Atomic mailboxes[MAILBOXES];
    atomic_bool done;
} arena;

/* Passes from each thread to its successor, blocks and all. */
typedef struct worker {
    arena *shared;
    uint64_t random;
    void *blocks[OWN_BLOCKS];
} worker;

static size_t below(worker *self, size_t limit) {
    return (size_t)(mix_bits(++self->random) % limit);
}

static size_t any_size(worker *self) {
    static const size_t limits[] = {16, 16, 64, 64, 64, 200, 200, 2000, 9000};
    return below(self, below(self, 200) ? limits[below(self, COUNT_OF(limits))] : 400000);
}

static void assert_filled(const unsigned char *block, size_t size, unsigned char value) {
    assert_true(size == 0 ||
                (block && block[0] == value && memcmp(block, block + 1, size - 1) == 0));
}

static unsigned char fill_of(size_t size) {
    return (unsigned char)(size % 255 + 1);
}

static void *fill(void *block, size_t size) {
    assert_non_null(block);
    return block ? memset(block, fill_of(size), size) : NULL;
}

static size_t verified_size(thread_context *thread, const void *block) {
    const size_t size = picket_instance_size(thread, block);
    assert_filled(block, size, fill_of(size));
    return size;
}

static void *new_block(worker *self, thread_context *thread) {
    const size_t size = any_size(self);
    const size_t alignment = below(self, 16) ? 16 : (size_t)32 << below(self, 10);
    void *block = alignment == 16 ? picket_instance_alloc(thread, size)
                                  : picket_instance_alloc_aligned(thread, alignment, size);
    assert_int_equal((uintptr_t)block % alignment, 0);
    assert_filled(block, size, 0);
    return fill(block, size);
}

static void step(worker *self, thread_context *thread) {
    void **place = &self->blocks[below(self, OWN_BLOCKS)];
    const size_t size = verified_size(thread, *place);
    const size_t choice = below(self, 200);
    if (choice == 0) {
        picket_instance_trim(thread);
    } else if (choice < 70) {
        *place = atomic_exchange(&self->shared->mailboxes[below(self, MAILBOXES)], *place);
    } else if (choice < 90) {
        const size_t new_size = any_size(self) + 1;
        *place = picket_instance_realloc(thread, *place, new_size);
        assert_filled(*place, size < new_size ? size : new_size, fill_of(size));
        fill(*place, new_size);
    } else {
        assert_int_equal(choice % 2 ? picket_instance_free(thread, *place)
                                    : picket_instance_free_sized(thread, *place, 1, size),
                         PICKET_OK);
        *place = choice < 110 ? NULL : new_block(self, thread);
    }
}

static void *work(void *argument) {
    worker *self = argument;
    thread_context *thread = picket_instance_attach(self->shared->heap);
    assert_non_null(thread);
    for (size_t i = 0; i < STEPS; i++) {
        step(self, thread);
    }
    picket_instance_detach(thread);
    return NULL;
}

static void *run_generations(void *argument) {
    for (size_t i = 0; i < GENERATIONS; i++) {
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, work, argument), 0);
        pthread_join(thread, NULL);
    }
    return NULL;
}

static void assert_sound(instance *heap, bool alone) {
    picket_fault fault;
    if (picket_instance_check(heap, alone, &fault) != PICKET_OK) {
        char text[PICKET_FAULT_TEXT_MAX];
        picket_fault_format(&fault, text, sizeof text);
        fail_msg("false alarm: %s", text);
    }
}

static bool visit(void *block, size_t size, void *unused) {
    (void)unused;
    assert_true((uintptr_t)block % 16 == 0 && size <= 400000);
    return true;
}

static void *watch(void *argument) {
    arena *shared = argument;
    while (!shared->done) {
        assert_sound(shared->heap, false);
        usleep(500);
        picket_instance_iterate(shared->heap, visit, NULL);
        assert_in_range(picket_instance_statistics(shared->heap).threads, 0, WORKERS);
        picket_instance_freeze(shared->heap);
        picket_instance_thaw(shared->heap);
        usleep(2000);
    }
    return NULL;
}

/* One round in three has the real limits; the others make slabs and segments change hands often. */
static instance *create_heap(uint64_t seed) {
    instance_config config = picket_instance_defaults((size_t)sysconf(_SC_PAGESIZE));
    config.seed = seed;
    if (seed % 3 != 0) {
        config.slab_slots = seed % 3 == 1 ? 4 : 32;
        config.queue_slots = seed % 3 == 1 ? 2 : 8;
        config.segment_units = 4;
        config.directory_buckets = 4;
        config.small_limit = 8000;
        config.recheck_period = 16;
        config.kept_ranges = 2;
        config.idle_limit = 4 * UNIT_BYTES;
    }
    return picket_instance_create(&config);
}

static void free_all(thread_context *thread, void **blocks, size_t count) {
    for (size_t i = 0; i < count; i++) {
        verified_size(thread, blocks[i]);
        assert_int_equal(picket_instance_free(thread, blocks[i]), PICKET_OK);
    }
}

static void run_round(uint64_t seed) {
    arena shared = {.heap = create_heap(seed)};
    assert_non_null(shared.heap);
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    pthread_t watcher;
    assert_int_equal(pthread_create(&watcher, NULL, watch, &shared), 0);
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = (worker){.shared = &shared, .random = mix_bits(seed * WORKERS + i)};
        assert_int_equal(pthread_create(&threads[i], NULL, run_generations, &workers[i]), 0);
    }
    for (size_t i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
    }
    shared.done = true;
    pthread_join(watcher, NULL);
    assert_sound(shared.heap, true);

    thread_context *last = picket_instance_attach(shared.heap);
    for (size_t i = 0; i < WORKERS; i++) {
        free_all(last, workers[i].blocks, OWN_BLOCKS);
    }
    for (size_t i = 0; i < MAILBOXES; i++) {
        free_all(last, &(void *){shared.mailboxes[i]}, 1);
    }
    picket_instance_trim(last);
    assert_sound(shared.heap, true);
    const picket_malloc_statistics end = picket_instance_statistics(shared.heap);
    assert_int_equal(end.live_blocks, 0);
    assert_int_equal(end.live_bytes, 0);
    picket_instance_destroy(shared.heap);
}

static void threads_share_a_heap(void **state) {
    (void)state;
    for (unsigned long seed = first_seed; seed < first_seed + rounds; seed++) {
        print_message("seed %lu\n", seed);
        run_round(seed);
    }
}

int main(int argc, char **argv) {
    rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : rounds;
    first_seed = argc > 2 ? strtoul(argv[2], NULL, 10) : first_seed;
    /* cmocka's own way out of a test, a longjmp, works only on the main thread. */
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    const struct CMUnitTest tests[] = {cmocka_unit_test(threads_share_a_heap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
