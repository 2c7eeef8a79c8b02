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

TEST(held_blocks_merge_before_a_full_heap_takes_fresh_memory) {
    open_heap(65536);
    unsigned char *blocks[1000];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = filled_block(24);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        must_free(blocks[i]);
    }
    const size_t high_water = stats().high_water;
    for (size_t i = 0; i < 100; i++) {
        filled_block(120);
    }
    assert_int_equal(stats().high_water, high_water);
    expect_healthy();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(quarantine_caps),
        HEAP_TEST(small_requests_split_a_free_block_in_batches),
        HEAP_TEST(held_blocks_merge_before_a_full_heap_takes_fresh_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
