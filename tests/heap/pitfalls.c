/* What has gone wrong for users of other region heaps, and what follows a fault. */
#include "fixture.h"

#include <signal.h>
#include <sys/wait.h>

TEST(huge_requests_do_not_wrap) {
    picket_heap *const heap = open_heap(4096);
    unsigned char *const block = filled_block(10);
    for (size_t below = 0; below < 100; below++) {
        const size_t sizes[] = {SIZE_MAX - below, UINT32_MAX - below, SIZE_MAX / 2 + below,
                                (SIZE_MAX / 2 + 1) + (SIZE_MAX > UINT32_MAX ? below : 0)};
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            assert_null(picket_heap_alloc(heap, sizes[i]));
            assert_null(picket_heap_realloc(heap, block, sizes[i]));
            assert_null(picket_heap_calloc(heap, 2, sizes[i]));
            assert_null(picket_heap_alloc_aligned(heap, 64, sizes[i]));
            assert_null(picket_heap_alloc_aligned(heap, (size_t)1 << 31, sizes[i]));
        }
    }
    assert_null(picket_heap_alloc_aligned(heap, SIZE_MAX / 2 + 1, 1));
    expect_filled(block, 10, 10);
    expect_healthy();
}

TEST(every_base_and_size_gives_null_or_a_working_aligned_heap) {
    const picket_heap_options options = {.hide_from_sanitizers = true};
    for (size_t shift = 0; shift < 16; shift++) {
        for (size_t size = 0; size < 700; size++) {
            unsigned char *const memory = malloc(shift + size + (shift + size == 0));
            it.heap = picket_heap_create(memory + shift, size, &options);
            const size_t padding = (0 - (uintptr_t)(memory + shift)) % 16;
            assert_true(it.heap != NULL || size < padding + PICKET_HEAP_MIN_REGION);
            if (it.heap != NULL) {
                size_t largest = 0;
                assert_true(picket_heap_largest_request(it.heap, &largest));
                assert_null(picket_heap_alloc(it.heap, largest + 1));
                unsigned char *const block = filled_block(largest);
                assert_int_equal((uintptr_t)block % 16, 0);
                assert_true(block + largest <= memory + shift + size);
                assert_false(picket_heap_largest_request(it.heap, &largest));
                must_free(block);
                expect_healthy();
            }
            free(memory);
        }
    }
}

TEST(the_smallest_region_is_the_control_block_and_48_bytes) {
    const size_t least = picket_heap_get_stats(open_heap(256)).overhead_bytes + 48;
    _Alignas(16) unsigned char memory[256];
    const picket_heap_options options = {.hide_from_sanitizers = true};
    assert_null(picket_heap_create(memory, least - 1, &options));
    assert_non_null(picket_heap_create(memory, least, &options));
}

TEST(the_control_block_scales_with_the_region) {
    for (size_t size = 256; size <= 64 << 20; size *= 2) {
        const size_t overhead = picket_heap_get_stats(open_heap(size)).overhead_bytes;
        assert_true(overhead <= 192 + size / 16);
        assert_true(overhead < 4096);
    }
}

/* Also shows that no damage makes a call leave the region or loop. */
TEST(whatever_free_rejects_the_walker_rejects) {
    size_t rejected = 0;
    for (size_t at = 0; at < 400; at++) {
        open_heap(4096);
        unsigned char *blocks[12];
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            blocks[i] = filled_block(i * 8 % 41);
        }
        for (size_t i = 1; i < COUNT_OF(blocks); i += 3) {
            must_free(blocks[i]);
            blocks[i] = NULL;
            if (i == 4) {
                release_held();
            }
        }
        (blocks[0] - 8)[at] ^= 0x11;
        const bool walker_passed = picket_heap_check(it.heap, NULL) == PICKET_OK;
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            picket_heap_free(it.heap, blocks[i]);
        }
        picket_heap_alloc(it.heap, it.size);
        picket_heap_alloc(it.heap, 1000);
        assert_true(it.faults == 0 || !walker_passed);
        rejected += it.faults != 0;
        filled_block(500);
    }
    assert_true(rejected > 150);
}

TEST(a_check_runs_in_bounded_steps) {
    open_heap(1 << 20);
    must_free(filled_block(256 * 1000));
    picket_heap_cursor cursor = {0};
    size_t steps = 0;
    for (; cursor.passes == 0; steps++) {
        assert_int_equal(picket_heap_check_step(it.heap, &cursor, 10, NULL), PICKET_OK);
    }
    assert_in_range(steps, 100, 150);
}

TEST(a_check_in_steps_keeps_up_with_a_busy_heap) {
    open_heap(1 << 16);
    unsigned char *blocks[100] = {0};
    picket_heap_cursor cursor = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 30000; step++) {
        unsigned char **const slot = &blocks[next_random(&seed) % COUNT_OF(blocks)];
        must_free(*slot);
        *slot = filled_block(next_random(&seed) % 600);
        assert_int_equal(picket_heap_check_step(it.heap, &cursor, (size_t)(seed >> 60), NULL),
                         PICKET_OK);
    }
    assert_true(cursor.passes > 100);

    unsigned char *const overflowed = filled_block(5);
    overflowed[5] = 0;
    const uint32_t passes = cursor.passes;
    picket_fault fault;
    while (picket_heap_check_step(it.heap, &cursor, 3, &fault) == PICKET_OK) {
        assert_true(cursor.passes <= passes + 1);
        must_free(filled_block(8));
    }
    assert_ptr_equal(fault.block, overflowed);
}

TEST(the_heap_goes_on_past_an_overflow_into_the_sentinel) {
    open_heap(4096);
    unsigned char *const block = filled_block(24);
    block[24] = 0;
    const diagnosis expected = {PICKET_OVERFLOW, PICKET_RULE_CANARY, block, 24, 24};
    assert_null(picket_heap_alloc(it.heap, 8));
    expect_fault(PICKET_CALL_ALLOC, expected);
    assert_true(filled_block(1000) > block + 24);
    expect_walker_finds(expected);
}

TEST(a_failed_realloc_leaves_the_block_and_no_copy) {
    open_heap_with(4096, (picket_heap_options){.quarantine_blocks = 1});
    unsigned char *const stale = filled_block(40);
    unsigned char *const block = filled_block(100);
    filled_block(1);
    must_free(stale);
    stale[30] = 1;
    assert_null(picket_heap_realloc(it.heap, block, 500));
    expect_fault(PICKET_CALL_REALLOC,
                 (diagnosis){PICKET_WRITE_AFTER_FREE, PICKET_RULE_WIPED, stale, 40, 30});
    expect_filled(block, 100, 100);
    assert_int_equal(picket_heap_get_stats(it.heap).live_blocks, 2);
    expect_healthy();
}

static void overflow_without_a_handler(void) {
    picket_heap *const heap =
        picket_heap_map(4096, 0, &(picket_heap_options){.hide_from_sanitizers = true});
    char *const block = picket_heap_alloc(heap, 5);
    block[5] = 0;
    picket_heap_free(heap, block);
}

static void announce(void *context) {
    (void)context;
    exit(3);
}

static void damage_a_callback(void) {
    open_heap_with(4096, (picket_heap_options){.lock = announce, .unlock = announce});
    it.region[8] ^= 1;
    picket_heap_alloc(it.heap, 1);
}

static void damage_the_handler(void) {
    open_heap(4096);
    it.region[8] ^= 1;
    picket_heap_free(it.heap, it.region + 1);
}

static void expect_abort(void (*action)(void), const char *words) {
    char output[4096];
    const int status = run_in_child(action, output, sizeof output);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    assert_non_null(strstr(output, words));
}

TEST(the_default_prints_and_aborts) {
    expect_abort(overflow_without_a_handler, "picket: overflow found by free at 0x");
}

TEST(callbacks_are_verified_before_they_are_called) {
    expect_abort(damage_a_callback, "broken rule 'control'");
    expect_abort(damage_the_handler, "broken rule 'control'");
}

TEST(realloc_grows_in_place_although_a_held_block_would_serve) {
    open_heap(65536);
    unsigned char *const first = filled_block(40);
    must_free(filled_block(40));
    must_free(first);
    filled_block(8);
    unsigned char *const last = filled_block(8);
    assert_ptr_equal(picket_heap_realloc(it.heap, last, 40), last);
}

TEST(a_value_past_the_last_has_no_name) {
    assert_string_equal(picket_status_name(PICKET_BAD_ARGUMENT + 1), "unknown");
    assert_string_equal(picket_call_name(PICKET_CALL_TRIM + 1), "unknown");
    assert_string_equal(picket_rule_name(PICKET_RULE_RANGE + 1), "unknown");
}

/* The canary is the key of its place, and so decodes to a header of all zeros. */
TEST(a_canary_moved_onto_its_header_is_no_block) {
    for (size_t size = 0; size <= 16; size += 16) {
        picket_heap *const heap = open_heap(4096);
        unsigned char *const block = filled_block(size);
        memmove(block - 8, block + size, 8);
        const diagnosis expected = {PICKET_CORRUPT, PICKET_RULE_TILING, block, PICKET_SIZE_UNKNOWN,
                                    -8};
        assert_int_equal(picket_heap_block_size(heap, block), 0);
        expect_fault(PICKET_CALL_SIZE, expected);
        assert_null(picket_heap_realloc(heap, block, 100));
        expect_fault(PICKET_CALL_REALLOC, expected);
        assert_int_equal(picket_heap_free(heap, block), PICKET_CORRUPT);
        expect_fault(PICKET_CALL_FREE, expected);
    }
}

TEST(a_stale_header_that_is_put_back_is_reported_and_mended) {
    for (int left_was_free = 0; left_was_free < 2; left_was_free++) {
        picket_heap *const heap =
            open_heap_with(4096, (picket_heap_options){.no_quarantine = true});
        unsigned char *const left = filled_block(40);
        unsigned char *const block = filled_block(40);
        unsigned char headers[2][8];
        memcpy(headers[0], block - 8, 8);
        must_free(left);
        memcpy(headers[1], block - 8, 8);
        if (left_was_free) {
            assert_ptr_equal(filled_block(40), left);
            memcpy(block - 8, headers[1], 8);
            assert_int_equal(picket_heap_free(heap, left), PICKET_CORRUPT);
        } else {
            memcpy(block - 8, headers[0], 8);
            assert_null(picket_heap_alloc(heap, 40));
        }
        expect_fault(left_was_free ? PICKET_CALL_FREE : PICKET_CALL_ALLOC,
                     (diagnosis){PICKET_CORRUPT, PICKET_RULE_NEIGHBOUR_BIT, block, 40, -8});
        must_free(block);
        expect_healthy();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(huge_requests_do_not_wrap),
        HEAP_TEST(every_base_and_size_gives_null_or_a_working_aligned_heap),
        HEAP_TEST(the_smallest_region_is_the_control_block_and_48_bytes),
        HEAP_TEST(the_control_block_scales_with_the_region),
        HEAP_TEST(whatever_free_rejects_the_walker_rejects),
        HEAP_TEST(a_check_runs_in_bounded_steps),
        HEAP_TEST(a_check_in_steps_keeps_up_with_a_busy_heap),
        HEAP_TEST(the_heap_goes_on_past_an_overflow_into_the_sentinel),
        HEAP_TEST(a_failed_realloc_leaves_the_block_and_no_copy),
        HEAP_TEST(the_default_prints_and_aborts),
        HEAP_TEST(callbacks_are_verified_before_they_are_called),
        HEAP_TEST(realloc_grows_in_place_although_a_held_block_would_serve),
        HEAP_TEST(a_value_past_the_last_has_no_name),
        HEAP_TEST(a_canary_moved_onto_its_header_is_no_block),
        HEAP_TEST(a_stale_header_that_is_put_back_is_reported_and_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
