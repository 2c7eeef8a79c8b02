/* Damage that is met on a rare path: broken seals, which end the process, and a call's later steps.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"
#include "heap/lists.h"

typedef enum entry {
    ALLOC,
    CALLOC,
    ALIGNED,
    EXTEND,
    REALLOC,
    FREE,
    FREE_SIZED,
    BLOCK_SIZE,
    STATS,
    ITERATE,
    LARGEST,
    CHECK,
    DESTROY,
    OUTGROW,
} entry;

static entry chosen;
static void *live;
static bool lock_breaks_seal;

static bool visit_all(const picket_heap_block *block, void *context) {
    (void)block, (void)context;
    return true;
}

static void make_call(void) {
    size_t largest = 0;
    switch (chosen) {
    case ALLOC:
    case OUTGROW:
        picket_heap_alloc(it.heap, chosen == OUTGROW ? it.size : 8);
        break;
    case CALLOC:
        picket_heap_calloc(it.heap, 1, 8);
        break;
    case ALIGNED:
        picket_heap_alloc_aligned(it.heap, 64, 8);
        break;
    case EXTEND:
        picket_heap_extend(it.heap, 0);
        break;
    case REALLOC:
        picket_heap_realloc(it.heap, live, 80);
        break;
    case FREE:
        picket_heap_free(it.heap, live);
        break;
    case FREE_SIZED:
        picket_heap_free_sized(it.heap, live, 8);
        break;
    case BLOCK_SIZE:
        picket_heap_block_size(it.heap, live);
        break;
    case STATS:
        picket_heap_get_stats(it.heap);
        break;
    case ITERATE:
        picket_heap_iterate(it.heap, visit_all, NULL);
        break;
    case LARGEST:
        picket_heap_largest_request(it.heap, &largest);
        break;
    case CHECK:
        picket_heap_check(it.heap, NULL);
        break;
    case DESTROY:
        picket_heap_destroy(it.heap);
        break;
    }
}

static picket_call call_of(entry which) {
    return which <= EXTEND || which == OUTGROW       ? PICKET_CALL_ALLOC
           : which == REALLOC                        ? PICKET_CALL_REALLOC
           : which <= FREE_SIZED || which == DESTROY ? PICKET_CALL_FREE
           : which <= STATS                          ? PICKET_CALL_SIZE
           : which <= LARGEST                        ? PICKET_CALL_ITERATE
                                                     : PICKET_CALL_CHECK;
}

static void expect_abort_in(entry which) {
    char output[1024];
    char wanted[128];
    chosen = which;
    const int status = run_in_child(make_call, output, sizeof output);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
    snprintf(wanted, sizeof wanted,
             "corrupt heap found by %s at %p, offset 0: ", picket_call_name(call_of(which)),
             (void *)it.heap);
    if (strstr(output, wanted) == NULL || strstr(output, "'control'") == NULL) {
        fail_msg("wanted \"%s\" and the rule 'control' in: %s", wanted, output);
    }
}

/* A hook of a heap whose seal is broken might be anything, so none may run. */
static void hook(void *context) {
    (void)context;
    if (!picket_heap_setup_holds(it.heap)) {
        _exit(0);
    }
    it.heap->seal ^= lock_breaks_seal;
}

static size_t grow_unwanted(void *end, size_t needed, void *context) {
    (void)end, (void)needed, (void)context;
    _exit(0);
}

TEST(a_broken_seal_ends_each_call_before_it_locks) {
    open_heap_with(4096, (picket_heap_options){.lock = hook, .unlock = hook});
    live = filled_block(8);
    it.heap->seal ^= 1;
    for (entry which = ALLOC; which <= LARGEST; which++) {
        expect_abort_in(which);
    }
}

TEST(a_seal_that_breaks_during_a_call_ends_it_before_it_unlocks) {
    open_heap_with(4096, (picket_heap_options){.lock = hook, .unlock = hook});
    live = filled_block(8);
    lock_breaks_seal = true;
    for (entry which = ALLOC; which <= CHECK; which++) {
        expect_abort_in(which);
    }
    lock_breaks_seal = false;
}

TEST(a_damaged_end_is_never_moved_or_wiped_up_to) {
    open_heap_with(4096, (picket_heap_options){.grow = grow_unwanted});
    it.heap->extent_seal ^= 1;
    expect_abort_in(EXTEND);
    expect_abort_in(OUTGROW);
    expect_abort_in(DESTROY);
}

/* | freed, with a damaged footer | the result, of 200 bytes | live | */
static unsigned char *block_after_damaged_footer(diagnosis *expected) {
    open_heap_with(4096, (picket_heap_options){.no_quarantine = true});
    unsigned char *const left = filled_block(200);
    unsigned char *const block = filled_block(200);
    filled_block(8);
    must_free(left);
    left[199] ^= 0x40;
    *expected =
        (diagnosis){PICKET_WRITE_AFTER_FREE, PICKET_RULE_FOOTER, left, PICKET_SIZE_UNKNOWN, 199};
    return block;
}

TEST(a_realloc_that_cannot_free_the_old_block_reports_and_undoes_its_copy) {
    diagnosis expected;
    unsigned char *const block = block_after_damaged_footer(&expected);
    assert_null(picket_heap_realloc(it.heap, block, 1000));
    expect_fault(PICKET_CALL_REALLOC, expected);
    expect_filled(block, 200, 200);
    assert_int_equal(picket_heap_get_stats(it.heap).live_blocks, 2);
    expect_healthy();
}

TEST(a_realloc_that_would_slide_into_damage_reports_it) {
    diagnosis expected;
    unsigned char *const block = block_after_damaged_footer(&expected);
    size_t rest = 0;
    assert_true(picket_heap_largest_request(it.heap, &rest));
    filled_block(rest);
    assert_null(picket_heap_realloc(it.heap, block, 300));
    expect_fault(PICKET_CALL_REALLOC, expected);
    expect_filled(block, 200, 200);
    expect_healthy();
}

TEST(a_free_that_evicts_a_damaged_block_reports_it) {
    open_heap_with(65536, (picket_heap_options){.quarantine_blocks = 1});
    unsigned char *const first = filled_block(40);
    unsigned char *const second = filled_block(100);
    must_free(first);
    first[5] = 1;
    assert_int_equal(picket_heap_free(it.heap, second), PICKET_WRITE_AFTER_FREE);
    expect_fault(PICKET_CALL_FREE,
                 (diagnosis){PICKET_WRITE_AFTER_FREE, PICKET_RULE_WIPED, first, 40, 5});
    must_free(second);
    expect_healthy();
}

TEST(a_merge_beside_a_damaged_header_reports_it) {
    open_heap(65536);
    unsigned char *const held = filled_block(36);
    unsigned char *const right = filled_block(36);
    must_free(held);
    right[-3] ^= 1;
    assert_null(picket_heap_alloc(it.heap, it.size));
    expect_fault(PICKET_CALL_ALLOC, (diagnosis){PICKET_UNDERFLOW, PICKET_RULE_TAG, right, 36, -3});
}

TEST(iteration_blames_an_overflow_into_a_header_on_the_block_before) {
    open_heap(65536);
    unsigned char *const left = filled_block(8);
    left[8] ^= 1;
    assert_int_equal(picket_heap_iterate(it.heap, visit_all, NULL), PICKET_OVERFLOW);
    expect_fault(PICKET_CALL_ITERATE, (diagnosis){PICKET_OVERFLOW, PICKET_RULE_CANARY, left, 8, 8});
}

TEST(a_step_reaches_no_more_blocks_than_its_budget) {
    open_heap(65536);
    for (size_t i = 0; i < 10; i++) {
        filled_block(4);
    }
    filled_block(4)[4] ^= 1;
    picket_heap_cursor cursor = {0};
    assert_int_equal(picket_heap_check_step(it.heap, &cursor, 10, NULL), PICKET_OK);
    assert_int_equal(picket_heap_check_step(it.heap, &cursor, 1, NULL), PICKET_OVERFLOW);
}

TEST(a_block_that_slides_down_leaves_no_copy_of_its_end) {
    picket_heap *const heap = open_heap(1024);
    void *const left = filled_block(200);
    unsigned char *const block = filled_block(400);
    size_t largest = 0;
    assert_true(picket_heap_largest_request(heap, &largest));
    filled_block(largest);
    must_free(left);
    const unsigned char *const slid = picket_heap_realloc(heap, block, 600);
    assert_true(slid != NULL && slid < block);
    expect_filled(slid, 400, 400);
    assert_memory_equal(slid + 400, (unsigned char[200]){0}, 200);
}

static void record_nothing(const picket_fault *fault, void *context) {
    (void)fault, (void)context;
}

TEST(a_damaged_bitmap_leads_no_search_out_of_a_small_region) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    unsigned char *const pages =
        mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    const picket_heap_options options = {.on_fault = record_nothing, .hide_from_sanitizers = true};
    for (size_t size = 0; size <= 2 * PICKET_HEAP_MIN_REGION; size += 16) {
        for (unsigned bit = 0; bit < 32 + 16; bit++) {
            picket_heap *const heap = picket_heap_create(pages + page - size, size, &options);
            if (heap == NULL) {
                break;
            }
            if (bit < 32) {
                *bitmap_word(heap, 0) = 1U << bit;
            } else {
                heap->bitmap_summary = (uint16_t)(1U << bit % 16);
            }
            assert_int_equal(picket_heap_check(heap, NULL), PICKET_CORRUPT);
            assert_non_null(picket_heap_alloc(heap, 1));
        }
    }
    munmap(pages, 2 * page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(a_broken_seal_ends_each_call_before_it_locks),
        HEAP_TEST(a_seal_that_breaks_during_a_call_ends_it_before_it_unlocks),
        HEAP_TEST(a_damaged_end_is_never_moved_or_wiped_up_to),
        HEAP_TEST(a_realloc_that_cannot_free_the_old_block_reports_and_undoes_its_copy),
        HEAP_TEST(a_realloc_that_would_slide_into_damage_reports_it),
        HEAP_TEST(a_free_that_evicts_a_damaged_block_reports_it),
        HEAP_TEST(a_merge_beside_a_damaged_header_reports_it),
        HEAP_TEST(iteration_blames_an_overflow_into_a_header_on_the_block_before),
        HEAP_TEST(a_step_reaches_no_more_blocks_than_its_budget),
        HEAP_TEST(a_block_that_slides_down_leaves_no_copy_of_its_end),
        HEAP_TEST(a_damaged_bitmap_leads_no_search_out_of_a_small_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
