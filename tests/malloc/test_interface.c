/* picket/malloc.h: the default report, the handler, statistics and iteration. */
#include "kernel.h"
#include "process.h"
#include "sizes.h"
#include "support/testing.h"

#include <malloc.h>
#include <picket/malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void free_block(const void *block) {
    free(opaque((void *)block));
}

static void free_twice(const void *block) {
    free_block(block);
    free_block(block);
}

static void overflow_and_grow(const void *block) {
    ((char *)block)[10] = 0;
    opaque(realloc((void *)block, 100));
}

static void write_byte(const void *address) {
    *(volatile char *)address = 1;
}

static void read_after_free(const void *block) {
    free_block(block);
    (void)*(const volatile char *)block;
}

static outcome assert_dies(int signal_number, void (*misuse)(const void *), const void *block) {
    const outcome result = run_child(misuse, block);
    assert_true(WIFSIGNALED(result.status));
    assert_int_equal(WTERMSIG(result.status), signal_number);
    return result;
}

static void assert_aborts(void (*misuse)(const void *), const char *what, const char *details) {
    void *block = filled_block(10);
    char expected[200];
    const int length =
        snprintf(expected, sizeof expected, "picket: %s at %p%s", what, block, details);
    outcome result = assert_dies(SIGABRT, misuse, block);
    result.errors[length] = 0;
    assert_string_equal(result.errors, expected);
    free(block);
}

static void by_default_a_fault_prints_and_aborts(void **state) {
    (void)state;
    assert_aborts(free_twice, "double free found by free", ":");
    assert_aborts(overflow_and_grow, "overflow found by realloc", ", size 10, offset 10:");
}

static void guards_stop_the_access_itself(void **state) {
    (void)state;
    char *block = filled_block(MIB);
    assert_dies(SIGSEGV, write_byte, block - 1);
    assert_dies(SIGSEGV, write_byte, block + MIB);
    assert_dies(SIGSEGV, read_after_free, block);
    free(block);
}

static void describe_with_allocation(const picket_fault *fault, void *text) {
    assert_int_equal(picket_malloc_check(NULL), PICKET_OK);
    *(char **)text = strdup(picket_status_name(fault->kind));
}

static void a_handler_may_allocate_and_null_restores_the_default(void **state) {
    (void)state;
    char *text = NULL;
    picket_malloc_set_fault_handler(describe_with_allocation, &text);
    free_twice(malloc(10));
    picket_malloc_set_fault_handler(NULL, NULL);
    assert_string_equal(text, "double free");
    free(text);
    assert_aborts(free_twice, "double free found by free", ":");
}

static void statistics_are_exact(void) {
    const picket_malloc_statistics before = picket_malloc_get_statistics();
    void *blocks[1000];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = malloc(i < 3 ? MIB + 1 : 30);
    }
    const picket_malloc_statistics during = picket_malloc_get_statistics();
    assert_int_equal(during.live_blocks - before.live_blocks, 1000);
    assert_int_equal(during.large_blocks - before.large_blocks, 3);
    assert_int_equal(during.large_bytes - before.large_bytes, 3 * (MIB + 1));
    assert_int_equal(during.live_bytes - before.live_bytes, 3 * (MIB + 1) + 997 * 32);
    assert_in_range(during.used_bytes, during.live_bytes, during.peak_used_bytes);
    assert_in_range(during.mapped_bytes, during.used_bytes + during.idle_bytes, mapped_bytes());
    assert_int_equal(during.threads, 1);

    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
    }
    malloc_trim(0);
    const picket_malloc_statistics after = picket_malloc_get_statistics();
    assert_int_equal(after.live_blocks, before.live_blocks);
    assert_int_equal(after.live_bytes, before.live_bytes);
    assert_int_equal(after.idle_bytes, 0);
    assert_int_equal(after.peak_used_bytes, during.peak_used_bytes);
}

typedef struct census {
    void *blocks[COUNT_OF(typical_sizes)];
    size_t visits[COUNT_OF(typical_sizes)];
    size_t total;
    size_t stop_at;
} census;

static bool count_block(void *block, size_t size, void *context) {
    census *seen = context;
    for (size_t i = 0; i < COUNT_OF(typical_sizes); i++) {
        if (block == seen->blocks[i]) {
            assert_int_equal(size, typical_sizes[i]);
            seen->visits[i]++;
        }
    }
    free(malloc(size));
    return ++seen->total != seen->stop_at;
}

static void *allocate_for_census(void *context) {
    for (size_t i = 0; i < COUNT_OF(typical_sizes); i++) {
        ((census *)context)->blocks[i] = malloc(typical_sizes[i]);
    }
    return NULL;
}

static void iteration_visits_each_live_block_once(void) {
    census seen = {0};
    on_new_thread(allocate_for_census, &seen);
    for (size_t i = 1; i < COUNT_OF(typical_sizes); i += 3) {
        free(seen.blocks[i]);
    }
    picket_malloc_iterate(count_block, &seen);
    for (size_t i = 0; i < COUNT_OF(typical_sizes); i++) {
        assert_int_equal(seen.visits[i], i % 3 != 1);
    }
    assert_int_equal(seen.total, picket_malloc_get_statistics().live_blocks);

    for (size_t stop_at = seen.total; stop_at > 0; stop_at--) {
        census some = {.stop_at = stop_at};
        picket_malloc_iterate(count_block, &some);
        assert_int_equal(some.total, stop_at);
    }
}

static void placement_is_shuffled(void) {
    size_t in_order = 0;
    uintptr_t last = 0;
    for (size_t i = 0; i < 10000; i++) {
        const uintptr_t block = (uintptr_t)malloc(62);
        in_order += block == last + 64;
        last = block;
    }
    assert_in_range(in_order, 0, 5000);
}

/* The list in docs/malloc.md. */
static void only_the_documented_system_calls_follow_set_up(void) {
    static const int allowed[] = {
        SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_mremap, SYS_futex, SYS_exit_group,
    };
    skip_unless(allow_only_system_calls(allowed, COUNT_OF(allowed)));
    static void *blocks[2000];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = malloc(typical_sizes[i % COUNT_OF(typical_sizes)]);
    }
    free(realloc(realloc(memalign(8 * MIB, 8 * MIB), 200 * MIB), MIB));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        free(blocks[i]);
    }
    malloc_trim(0);
    _exit(picket_malloc_check(NULL) != PICKET_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_a_fault_prints_and_aborts),
        cmocka_unit_test(guards_stop_the_access_itself),
        cmocka_unit_test(a_handler_may_allocate_and_null_restores_the_default),
        ISOLATED(statistics_are_exact),
        ISOLATED(iteration_visits_each_live_block_once),
        ISOLATED(placement_is_shuffled),
        ISOLATED(only_the_documented_system_calls_follow_set_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
