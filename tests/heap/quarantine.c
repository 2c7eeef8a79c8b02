/* Which blocks are held back, and for how long. */
#include "fixture.h"

TEST(quarantine_caps) {
    open_heap_with(65536, (picket_heap_options){.quarantine_blocks = 3});
    for (size_t size = 0; size < 400; size += 16) {
        must_free(filled_block(size));
        assert_int_equal(stats().held_blocks, size < 48 ? size / 16 + 1 : 3);
    }
    open_heap_with(65536, (picket_heap_options){.quarantine_bytes = 100});
    must_free(filled_block(5000));
    assert_int_equal(stats().held_bytes, 5008);
    for (size_t size = 8; size < 400; size += 16) {
        must_free(filled_block(size));
        assert_in_range(stats().held_bytes, size + 8, size + 108);
    }
    open_heap_with(65536, (picket_heap_options){.no_quarantine = true});
    void *const block = filled_block(40);
    must_free(block);
    assert_int_equal(stats().held_blocks, 0);
    assert_ptr_equal(filled_block(40), block);
}

TEST(small_requests_split_a_free_block_in_batches) {
#ifdef __OPTIMIZE_SIZE__
    skip(); /* a build for size has no batches */
#endif
    picket_heap *const heap = open_heap(65536);
    unsigned char *const large = filled_block(10000);
    unsigned char *const small = filled_block(56);
    must_free(large);
    release_held();
    must_free(small);
    /* The caller gets the end of the batch, and the block that was freed stays last in line. */
    assert_ptr_equal(filled_block(56), large + 960);
    assert_int_equal(stats().held_blocks, 16);
    expect_healthy();
    for (size_t i = 0; i < 15; i++) {
        assert_ptr_equal(picket_heap_calloc(heap, 1, 56), large + 64 * i);
    }
    assert_ptr_equal(filled_block(56), large + 1024 + 960);
    assert_int_equal(picket_heap_free(heap, large + 1024 + 16), PICKET_DOUBLE_FREE);
    expect_fault(PICKET_CALL_FREE, (diagnosis){PICKET_DOUBLE_FREE, PICKET_RULE_NONE,
                                               large + 1024 + 16, PICKET_SIZE_UNKNOWN, 0});
    expect_healthy();
}

/* Frees so many bytes of one size, and returns the fresh memory that another size then takes. */
static size_t fresh_bytes_after_freeing(size_t region, size_t bytes) {
    enum { SIZE = 120, SPAN = 128 };
    picket_heap *const heap = open_heap(region);
    unsigned char *const first = filled_block(SIZE);
    for (size_t at = SPAN; at < bytes; at += SPAN) {
        assert_ptr_equal(picket_heap_alloc(heap, SIZE), first + at);
    }
    for (size_t at = 0; at < bytes; at += SPAN) {
        must_free(first + at);
    }
    const size_t high_water = stats().high_water;
    for (size_t i = 0; i < 20; i++) {
        filled_block(200);
    }
    expect_healthy();
    return stats().high_water - high_water;
}

TEST(held_blocks_merge_before_a_small_or_full_heap_takes_fresh_memory) {
    assert_int_equal(fresh_bytes_after_freeing(65536, 32768), 0);
    assert_int_equal(fresh_bytes_after_freeing(4 << 20, 3 << 20), 0);
}

TEST(a_roomy_heap_leaves_its_held_blocks_alone) {
#ifdef __OPTIMIZE_SIZE__
    skip(); /* a build for size is never roomy */
#endif
    assert_int_equal(fresh_bytes_after_freeing(4 << 20, 1 << 20), 20 * 208);
}

/* Each size leaves a queue behind that no later request can use. */
TEST(phases_of_other_sizes_do_not_fill_a_large_region) {
    enum { PHASE_BYTES = 200000 };
    picket_heap *const heap = open_heap(4 << 20);
    static void *blocks[PHASE_BYTES / 100];
    for (size_t size = 100; size <= 1000; size += 32) {
        for (size_t i = 0; i < PHASE_BYTES / size; i++) {
            blocks[i] = picket_heap_alloc(heap, size);
        }
        for (size_t i = 0; i < PHASE_BYTES / size; i++) {
            must_free(blocks[i]);
        }
    }
    assert_in_range(stats().high_water, PHASE_BYTES, 4 * PHASE_BYTES);
    expect_healthy();
}

/* An aligned request never takes a held block. */
TEST(aligned_requests_do_not_fill_the_region_with_held_blocks) {
    picket_heap *const heap = open_heap(65536);
    for (size_t i = 0; i < 2000; i++) {
        must_free(picket_heap_alloc_aligned(heap, 64, 120));
    }
    assert_in_range(stats().high_water, 1, 8192);
    expect_healthy();
}

TEST(freeing_a_full_heap_merges_a_third_of_it_on_the_way) {
    fresh_bytes_after_freeing(65536, 61440);
    assert_in_range(stats().held_bytes, 1, 65536 / 3 * 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(quarantine_caps),
        HEAP_TEST(small_requests_split_a_free_block_in_batches),
        HEAP_TEST(held_blocks_merge_before_a_small_or_full_heap_takes_fresh_memory),
        HEAP_TEST(a_roomy_heap_leaves_its_held_blocks_alone),
        HEAP_TEST(phases_of_other_sizes_do_not_fill_a_large_region),
        HEAP_TEST(aligned_requests_do_not_fill_the_region_with_held_blocks),
        HEAP_TEST(freeing_a_full_heap_merges_a_third_of_it_on_the_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
