/* Choices that only change speed and memory: huge pages, kept ranges and spare rings. */
#include "core/wipe.h"
#include "malloc/layout.h"
#include "support/testing.h"

#include <string.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static size_t huge_bytes;
static size_t moves;
static size_t discarded_bytes;
static bool refuses_discards;

static void count_huge(void *context, void *start, size_t length) {
    (void)context, (void)start;
    huge_bytes += length;
}

static bool count_move(void *context, void *from, size_t length, void *to, size_t new_length) {
    moves++;
    return picket_system_pages.move(context, from, length, to, new_length);
}

static bool count_discard(void *context, void *start, size_t length) {
    discarded_bytes += length;
    return !refuses_discards && picket_system_pages.discard(context, start, length);
}

static int attach(void **state) {
    instance_config config = picket_instance_defaults((size_t)sysconf(_SC_PAGESIZE));
    config.pages.prefer_huge = count_huge;
    config.pages.move = count_move;
    config.pages.discard = count_discard;
    huge_bytes = moves = 0;
    refuses_discards = false;
    instance *heap = picket_instance_create(&config);
    *state = heap != NULL ? picket_instance_attach(heap) : NULL;
    return *state == NULL;
}

static int check_and_destroy(void **state) {
    instance *heap = ((thread_context *)*state)->heap;
    const picket_status status = picket_instance_check(heap, true, NULL);
    picket_instance_destroy(heap);
    return status != PICKET_OK;
}

static bool lands_on_huge_pages(thread_context *thread, size_t size) {
    return segment_of(thread->heap, picket_instance_alloc(thread, size))->pages == PAGES_HUGE;
}

static void a_small_program_with_many_sizes_gets_no_huge_pages(void **state) {
    for (size_class class_id = 0; class_id < CLASS_COUNT; class_id++) {
        assert_false(lands_on_huge_pages(*state, class_slot_size(class_id) - SLOT_OVERHEAD));
    }
    assert_int_equal(huge_bytes, 0);
}

static void a_size_that_fills_slabs_gets_them_alone(void **state) {
    size_t bytes = 0;
    while (bytes < 2 * MIB && !lands_on_huge_pages(*state, 100)) {
        bytes += class_slot_size(class_for_request(100));
    }
    assert_in_range(bytes, 1000 * KIB, 1100 * KIB);
    assert_true(huge_bytes > 0);
    assert_false(lands_on_huge_pages(*state, 200));
}

static void a_large_program_risks_a_quarter_of_its_own_size(void **state) {
    thread_context *thread = *state;
    thread->heap->program_bytes = 19 * MIB;
    assert_false(lands_on_huge_pages(thread, 100 * KIB));
    assert_true(lands_on_huge_pages(thread, 1));
    size_t bytes = 0;
    for (size_t others = 0; others < 20; others++) {
        thread_context *other = picket_instance_attach(thread->heap);
        for (size_t size = 1; size < 256; size += MIN_ALIGNMENT) {
            bytes += lands_on_huge_pages(other, size) ? UNIT_BYTES : 0;
        }
    }
    assert_int_equal(bytes, 4 * MIB - UNIT_BYTES);
}

static void churning_large_blocks_mostly_stay_in_place(void **state) {
    enum { ROUNDS = 2000 };
    void *blocks[400] = {NULL};
    uint32_t random = 1;
    for (size_t round = 0; round < COUNT_OF(blocks) + ROUNDS; round++) {
        void **block = &blocks[round % COUNT_OF(blocks)];
        random = random * 1664525 + 1013904223;
        assert_int_equal(picket_instance_free(*state, *block), PICKET_OK);
        *block = picket_instance_alloc(*state, 256 * KIB + (random >> 14));
    }
    assert_in_range(moves, 0, ROUNDS / 4);
}

/* Each block gets the last one's three huge pages, of which the middle one is sparse. */
static void a_huge_page_that_looks_blank_is_given_back_in_place_of_a_wipe(void **state) {
    enum { BYTES = 3 * HUGE_PAGE_BYTES };
    for (unsigned round = 0; round < 6; round++) {
        refuses_discards = round >= 3;
        discarded_bytes = 0;
        unsigned char *const block = picket_instance_alloc(*state, BYTES);
        assert_true(picket_is_wiped(block, BYTES));
        assert_int_equal(discarded_bytes, round > 0 ? HUGE_PAGE_BYTES : 0);
        memset(block, 'x', HUGE_PAGE_BYTES);
        block[HUGE_PAGE_BYTES + 5000] = 'x';
        memset(block + 2 * HUGE_PAGE_BYTES, 'x', HUGE_PAGE_BYTES);
        assert_int_equal(picket_instance_free(*state, block), PICKET_OK);
    }
}

static void a_queue_takes_the_rings_that_another_outgrew(void **state) {
    thread_context *thread = *state;
    const queue *const first = thread->queues[class_for_request(1)];
    picket_instance_alloc(thread, 1);
    const queue_entry *const outgrown = first->entries;
    for (size_t count = 0; count < 100; count++) {
        picket_instance_alloc(thread, 1);
    }
    picket_instance_alloc(thread, 100);
    assert_ptr_not_equal(first->entries, outgrown);
    assert_ptr_equal(thread->queues[class_for_request(100)]->entries, outgrown);
}

#define ON_A_NEW_HEAP(test) cmocka_unit_test_setup_teardown(test, attach, check_and_destroy)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_A_NEW_HEAP(a_small_program_with_many_sizes_gets_no_huge_pages),
        ON_A_NEW_HEAP(a_size_that_fills_slabs_gets_them_alone),
        ON_A_NEW_HEAP(a_large_program_risks_a_quarter_of_its_own_size),
        ON_A_NEW_HEAP(churning_large_blocks_mostly_stay_in_place),
        ON_A_NEW_HEAP(a_huge_page_that_looks_blank_is_given_back_in_place_of_a_wipe),
        ON_A_NEW_HEAP(a_queue_takes_the_rings_that_another_outgrew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
