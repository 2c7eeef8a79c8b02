/* The contract of each call and option, used rightly. */
#include "fixture.h"

#include <errno.h>

static size_t largest(void) {
    size_t size = 0;
    assert_true(picket_heap_largest_request(it.heap, &size));
    return size;
}

TEST(null_and_zero) {
    picket_heap *const heap = open_heap(4096);
    assert_int_equal(picket_heap_free(heap, NULL), PICKET_OK);
    assert_int_equal(picket_heap_free_sized(heap, NULL, 9), PICKET_OK);
    assert_int_equal(picket_heap_block_size(heap, NULL), 0);
    assert_ptr_not_equal(filled_block(0), filled_block(0));
    void *const block = picket_heap_realloc(heap, NULL, 30);
    assert_int_equal(picket_heap_block_size(heap, block), 30);
    assert_ptr_equal(picket_heap_realloc(heap, block, 0), block);
    assert_int_equal(stats().live_blocks, 3);
    picket_heap_destroy(NULL);
    picket_heap_unmap(NULL);
    expect_healthy();
}

static void do_nothing(void *context) {
    (void)context;
}

TEST(invalid_options) {
    _Alignas(16) static unsigned char region[8192];
    assert_null(picket_heap_create(NULL, 4096, NULL));
    const picket_heap_options invalid[] = {
        {.lock = do_nothing}, {.unlock = do_nothing}, {.lists = PICKET_HEAP_MAX_LISTS + 1}};
    for (size_t i = 0; i < COUNT_OF(invalid); i++) {
        assert_null(picket_heap_create(region, sizeof region, &invalid[i]));
        errno = 0;
        assert_null(picket_heap_map(4096, 0, &invalid[i]));
        assert_int_equal(errno, EINVAL);
    }
    assert_null(picket_heap_map(0, 0, NULL));
    assert_null(picket_heap_map(SIZE_MAX, 0, NULL));
}

TEST(calloc_zeroes_fresh_and_reused_memory) {
    for (int no_wipe = 0; no_wipe <= 1; no_wipe++) {
        FOR_EACH_SIZE(size) {
            open_heap_with(region_for(size), (picket_heap_options){.no_wipe = no_wipe});
            const size_t used = stats().high_water;
            memset(it.region + used, 0xCC, it.size - used);
            for (int round = 0; round < 5; round++) {
                unsigned char *const block = picket_heap_calloc(it.heap, size, 1);
                assert_non_null(block);
                assert_true(size == 0 || (block[0] == 0 && !memcmp(block, block + 1, size - 1)));
                memset(block, 0xDD, size);
                must_free(block);
                if (round == 3) {
                    release_held();
                }
            }
        }
    }
}

TEST(every_alignment) {
    picket_heap *const heap = open_heap(8 << 20);
    const size_t whole = largest();
    for (size_t alignment = 1; alignment <= 1 << 21; alignment *= 2) {
        void *const spacer = filled_block(alignment % 50);
        void *const block = picket_heap_alloc_aligned(heap, alignment, 100);
        assert_non_null(block);
        assert_int_equal((uintptr_t)block % alignment, 0);
        assert_int_equal(stats().used_bytes, (alignment % 50 + 23) / 16 * 16 + 112);
        expect_healthy();
        must_free(block);
        must_free(spacer);
    }
    assert_null(picket_heap_alloc_aligned(heap, 0, 8));
    assert_null(picket_heap_alloc_aligned(heap, 48, 8));
    assert_int_equal(largest(), whole);
}

TEST(merging_in_all_four_cases) {
    for (unsigned neighbours = 0; neighbours < 4; neighbours++) {
        open_heap_with(4096, (picket_heap_options){.no_quarantine = true});
        unsigned char *const blocks[] = {filled_block(8), filled_block(40), filled_block(72),
                                         filled_block(8)};
        const bool left = neighbours & 1;
        const bool right = neighbours & 2;
        must_free(left ? blocks[0] : NULL);
        must_free(right ? blocks[2] : NULL);
        must_free(blocks[1]);
        expect_healthy();
        assert_int_equal(stats().free_blocks, 2);
        assert_ptr_equal(filled_block(40U + (left ? 16 : 0) + (right ? 80 : 0)), blocks[!left]);
        assert_int_equal(stats().free_blocks, 1);
    }
}

TEST(realloc_stays_in_place_where_it_can) {
    picket_heap *const heap = open_heap(65536);
    unsigned char *const block = filled_block(100);
    assert_ptr_equal(picket_heap_realloc(heap, block, 104), block);
    assert_ptr_equal(picket_heap_realloc(heap, block, 5000), block); /* into untouched memory */
    unsigned char *const fence = filled_block(1);
    assert_ptr_equal(picket_heap_realloc(heap, block, 50), block);
    assert_ptr_equal(picket_heap_realloc(heap, block, 5000), block); /* into its own old tail */
    expect_filled(block, 50, 100);
    must_free(fence);
    assert_ptr_equal(picket_heap_realloc(heap, block, 63000), block); /* over a held block */
    expect_filled(block, 50, 100);
    expect_healthy();
}

TEST(realloc_slides_down_before_it_fails) {
    picket_heap *const heap = open_heap(4096);
    unsigned char *const left = filled_block(1000);
    unsigned char *const block = filled_block(1500);
    unsigned char *const right = filled_block(500);
    filled_block(largest());
    must_free(left);
    must_free(right);
    const size_t all = 1008 + 1520 + 512 - 8;
    assert_null(picket_heap_realloc(heap, block, all + 1));
    expect_filled(block, 1500, 1500);
    assert_ptr_equal(picket_heap_realloc(heap, block, all), left);
    expect_filled(left, 1500, 1500);
    expect_healthy();
}

TEST(growing_a_block_does_not_show_its_canary) {
    picket_heap *const heap = open_heap(4096);
    unsigned char *const block = filled_block(9);
    assert_ptr_equal(picket_heap_realloc(heap, block, 40), block);
    static const unsigned char zeros[31];
    assert_memory_equal(block + 9, zeros, sizeof zeros);
}

TEST(statistics) {
    open_heap(65536);
    const picket_heap_stats empty = stats();
    assert_int_equal(empty.region_bytes, 65536);
    assert_int_equal(empty.free_bytes, 65536 - empty.overhead_bytes);
    assert_int_equal(empty.high_water, empty.overhead_bytes);
    void *const merged = filled_block(100);
    filled_block(10);
    void *const held = filled_block(25);
    must_free(merged);
    release_held();
    must_free(held);
    const picket_heap_stats expected = {
        .region_bytes = 65536,
        .overhead_bytes = empty.overhead_bytes,
        .live_blocks = 1,
        .requested_bytes = 10,
        .used_bytes = 32,
        .held_blocks = 1,
        .held_bytes = 48,
        .free_blocks = 2,
        .free_bytes = empty.free_bytes - 80,
        .high_water = empty.high_water + 192,
    };
    const picket_heap_stats seen = stats();
    assert_memory_equal(&seen, &expected, sizeof seen);
}

typedef struct listing {
    picket_heap_block blocks[16];
    size_t count;
    size_t limit;
} listing;

static bool note_block(const picket_heap_block *block, void *context) {
    listing *const list = context;
    list->blocks[list->count++] = *block;
    return list->count < list->limit;
}

static listing list_blocks(size_t limit) {
    listing list = {.limit = limit};
    assert_int_equal(picket_heap_iterate(it.heap, note_block, &list), PICKET_OK);
    return list;
}

TEST(iteration) {
    open_heap(4096);
    unsigned char *const blocks[] = {filled_block(5), filled_block(30), filled_block(30),
                                     filled_block(70)};
    must_free(blocks[3]);
    release_held();
    must_free(blocks[2]);
    must_free(blocks[1]);
    const listing list = list_blocks(16);
    const picket_block_state states[] = {PICKET_BLOCK_LIVE, PICKET_BLOCK_HELD, PICKET_BLOCK_HELD,
                                         PICKET_BLOCK_FREE};
    const size_t sizes[] = {5, 30, 30, stats().free_bytes - 8};
    assert_int_equal(list.count, 4);
    for (size_t i = 0; i < list.count; i++) {
        assert_ptr_equal(list.blocks[i].address, blocks[i]);
        assert_int_equal(list.blocks[i].state, states[i]);
        assert_int_equal(list.blocks[i].size, sizes[i]);
        assert_ptr_equal(list.blocks[i].next, i == 2 ? blocks[1] : NULL);
    }
    assert_int_equal(list_blocks(2).count, 2);

    blocks[0][-1] ^= 1;
    size_t size = 1;
    assert_false(picket_heap_largest_request(it.heap, &size));
    assert_int_equal(picket_heap_iterate(it.heap, note_block, NULL), PICKET_UNDERFLOW);
    expect_fault(PICKET_CALL_ITERATE,
                 (diagnosis){PICKET_UNDERFLOW, PICKET_RULE_TAG, blocks[0], 5, -1});
}

TEST(list_order_and_first_fit) {
    for (int address_order = 0; address_order <= 1; address_order++) {
        open_heap_with(8192, (picket_heap_options){.lists = 1,
                                                   .no_quarantine = true,
                                                   .address_order = address_order});
        const size_t sizes[] = {20, 300, 100, 20};
        unsigned char *holes[COUNT_OF(sizes)];
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            holes[i] = filled_block(sizes[i]);
            filled_block(1);
        }
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            must_free(holes[i]);
        }
        const picket_heap_block second = list_blocks(3).blocks[2];
        assert_ptr_equal(second.next, holes[address_order ? 2 : 0]);
        assert_ptr_equal(second.prev, holes[address_order ? 0 : 2]);
        assert_ptr_equal(filled_block(90), holes[address_order ? 1 : 2]);
    }
}

TEST(three_lists_part_small_medium_and_large) {
    open_heap_with(1 << 20, (picket_heap_options){.lists = 3, .no_quarantine = true});
    const size_t sizes[] = {100, 1000, 10000};
    for (uint32_t i = 0; i < COUNT_OF(sizes); i++) {
        void *const block = filled_block(sizes[i]);
        void *const fence = filled_block(1);
        must_free(block);
        assert_int_equal(list_blocks(1).blocks[0].list, i);
        must_free(fence);
    }
}

TEST(no_wipe_leaves_contents) {
    open_heap_with(4096, (picket_heap_options){.no_wipe = true});
    unsigned char *const block = filled_block(100);
    must_free(block);
    expect_filled(block, 96, 100);
    expect_healthy();
}

static size_t growth_calls;

static size_t grow_exactly(void *end, size_t needed, void *limit) {
    growth_calls++;
    return needed <= (size_t)((char *)limit - (char *)end) ? needed : 0;
}

TEST(extension_by_hand_and_by_callback) {
    open_heap(65536);
    picket_heap_options options = {.hide_from_sanitizers = true};
    it.heap = picket_heap_create(it.region, 300, &options);
    assert_null(picket_heap_alloc(it.heap, 1000));
    assert_int_equal(picket_heap_extend(it.heap, 0), PICKET_BAD_ARGUMENT);
    assert_int_equal(picket_heap_extend(it.heap, 1003), PICKET_OK);
    filled_block(1000);
    expect_healthy();

    options.grow = grow_exactly;
    options.context = it.region + it.size;
    it.heap = picket_heap_create(it.region, 1001, &options);
    unsigned char *const block = filled_block(30000);
    assert_int_equal(stats().free_bytes, 0);
    assert_ptr_equal(picket_heap_realloc(it.heap, block, 60000), block);
    assert_int_equal(stats().free_bytes, 0);
    assert_int_equal(growth_calls, 2);
    assert_null(picket_heap_alloc(it.heap, 30000));
    expect_filled(block, 30000, 30000);
    expect_healthy();
}

TEST(mapped_heaps) {
    it.heap = picket_heap_map(1, 0, NULL);
    assert_non_null(it.heap);
    assert_null(picket_heap_alloc(it.heap, stats().region_bytes));
    filled_block(100);
    picket_heap_unmap(it.heap);

    it.heap = picket_heap_map(65536, 1 << 20, NULL);
    filled_block(70000);
    assert_int_equal(stats().region_bytes, 2 * 65536);
    assert_null(picket_heap_alloc(it.heap, 1 << 20));
    filled_block(900000);
    filled_block(73000);
    assert_int_equal(stats().region_bytes, 1 << 20);
    expect_healthy();
    picket_heap_unmap(it.heap);
}

TEST(a_region_of_four_gib) {
    if (sizeof(size_t) == 4) {
        skip();
    }
    const picket_heap_options lazy = {.no_wipe = true, .hide_from_sanitizers = true};
    it.heap = picket_heap_map(1 << 20, SIZE_MAX, &lazy);
    assert_non_null(it.heap);
    void *blocks[4];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = picket_heap_alloc(it.heap, (1 << 30) - (1 << 20));
        assert_non_null(blocks[i]);
    }
    assert_null(picket_heap_alloc(it.heap, 8 << 20));
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        must_free(blocks[i]);
    }
    assert_ptr_equal(picket_heap_alloc(it.heap, 0xFFE00000U), blocks[0]);
    expect_healthy();
    picket_heap_unmap(it.heap);

    /* The heap counts 23 bytes more for each block, so its sum passes 32 bits here. */
    it.heap = picket_heap_map(1 << 20, SIZE_MAX, &lazy);
    size_t requested = 0;
    for (size_t size = (4 << 20) + 8; size >= 8; size = size / 32 * 16 + (size > 8 ? 8 : 0)) {
        while (picket_heap_alloc(it.heap, size) != NULL) {
            requested += size;
        }
    }
    assert_true(requested + 23 * stats().live_blocks > UINT32_MAX);
    assert_int_equal(stats().requested_bytes, requested);
    expect_healthy();
    picket_heap_unmap(it.heap);
}

TEST(destroy_leaves_no_contents) {
    open_heap(4096);
    filled_block(1000);
    picket_heap_destroy(it.heap);
    static const unsigned char zeros[4096 - 8];
    assert_memory_equal(it.region + 8, zeros, sizeof zeros);
}

TEST(memory_past_the_high_water_mark_is_untouched) {
    open_heap(65536);
    memset(it.region, 0xCC, it.size);
    it.heap = picket_heap_create(it.region, it.size,
                                 &(picket_heap_options){.hide_from_sanitizers = true});
    must_free(filled_block(500));
    release_held();
    for (size_t at = stats().high_water; at < it.size; at++) {
        assert_int_equal(it.region[at], 0xCC);
    }
}

TEST(fault_text) {
    picket_fault fault = {
        PICKET_UNDERFLOW, PICKET_CALL_FREE, PICKET_RULE_TAG, (void *)0x1230, 24, -1};
    char text[PICKET_FAULT_TEXT_MAX];
    const size_t length = picket_fault_format(&fault, text, sizeof text);
    assert_int_equal(length, strlen(text));
    assert_string_equal(text, "underflow found by free at 0x1230, size 24, offset -1: something "
                              "wrote before the start of the block (broken rule 'tag': each header "
                              "carries the tag of its fields and place)");
    assert_int_equal(picket_fault_format(&fault, text, 6), 5);
    assert_string_equal(text, "under");
    assert_int_equal(picket_fault_format(&fault, NULL, 0), 0);
    assert_string_equal(picket_rule_name((picket_rule)999), "unknown");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(null_and_zero),
        HEAP_TEST(invalid_options),
        HEAP_TEST(calloc_zeroes_fresh_and_reused_memory),
        HEAP_TEST(every_alignment),
        HEAP_TEST(merging_in_all_four_cases),
        HEAP_TEST(realloc_stays_in_place_where_it_can),
        HEAP_TEST(realloc_slides_down_before_it_fails),
        HEAP_TEST(growing_a_block_does_not_show_its_canary),
        HEAP_TEST(statistics),
        HEAP_TEST(iteration),
        HEAP_TEST(list_order_and_first_fit),
        HEAP_TEST(three_lists_part_small_medium_and_large),
        HEAP_TEST(no_wipe_leaves_contents),
        HEAP_TEST(extension_by_hand_and_by_callback),
        HEAP_TEST(mapped_heaps),
        HEAP_TEST(a_region_of_four_gib),
        HEAP_TEST(destroy_leaves_no_contents),
        HEAP_TEST(memory_past_the_high_water_mark_is_untouched),
        HEAP_TEST(fault_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
