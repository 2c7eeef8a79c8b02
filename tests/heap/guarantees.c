/* Each guarantee, by its exact diagnosis, at every size from 0 to 64 and at large ones. */
#include "fixture.h"

#define UNKNOWN PICKET_SIZE_UNKNOWN

/* Every call that takes a pointer refuses it with this diagnosis. */
static void expect_refusal(void *pointer, size_t size, diagnosis expected) {
    assert_int_equal(picket_heap_free(it.heap, pointer), expected.kind);
    expect_fault(PICKET_CALL_FREE, expected);
    assert_int_equal(picket_heap_free_sized(it.heap, pointer, size), expected.kind);
    expect_fault(PICKET_CALL_FREE, expected);
    const size_t new_sizes[] = {0, size, size + 100, SIZE_MAX};
    for (size_t i = 0; i < COUNT_OF(new_sizes); i++) {
        assert_null(picket_heap_realloc(it.heap, pointer, new_sizes[i]));
        expect_fault(PICKET_CALL_REALLOC, expected);
    }
    assert_int_equal(picket_heap_block_size(it.heap, pointer), 0);
    expect_fault(PICKET_CALL_SIZE, expected);
}

/* Damage to a live block is refused until it is undone. */
static void expect_caught(unsigned char *block, unsigned char value, diagnosis expected) {
    const unsigned char original = block[expected.offset];
    block[expected.offset] = value;
    expect_walker_finds(expected);
    expect_refusal(block, expected.size, expected);
    expect_filled(block, expected.size, expected.size);
    block[expected.offset] = original;
    expect_healthy();
}

static diagnosis overflow_at(const void *block, size_t size, size_t offset) {
    return (diagnosis){PICKET_OVERFLOW, PICKET_RULE_CANARY, block, size, (ptrdiff_t)offset};
}

TEST(overflow_by_one_byte) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const inner = filled_block(size);
        unsigned char *const last = filled_block(size);
        const unsigned char values[] = {0, 'A', 0x7F};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            expect_caught(inner, values[i], overflow_at(inner, size, size));
            expect_caught(last, values[i], overflow_at(last, size, size));
        }
        expect_caught(inner, inner[size] ^ 1, overflow_at(inner, size, size));
        must_free(inner);
        must_free(last);
    }
}

/* Each of a canary's low seven bits must vary with the secret, wherever the canary starts. */
TEST(a_canary_starts_with_any_of_128_values) {
    for (size_t size = 0; size <= 16; size++) {
        bool seen[256] = {false};
        for (uint64_t secret = 1; secret <= 2000; secret++) {
            picket_heap *const heap = open_heap_with(256, (picket_heap_options){.secret = secret});
            const unsigned char *const block = picket_heap_alloc(heap, size);
            seen[block[size]] = true;
        }
        for (size_t value = 0; value < COUNT_OF(seen); value++) {
            assert_int_equal(seen[value], value >= 128);
        }
    }
}

TEST(overflow_anywhere_in_the_slack) {
    for (size_t size = 9; size < 24; size++) {
        open_heap(4096);
        unsigned char *const block = filled_block(size);
        for (size_t offset = size; offset < 24; offset++) {
            expect_caught(block, 0, overflow_at(block, size, offset));
        }
    }
}

TEST(overflow_of_a_block_from_each_call) {
    FOR_EACH_SIZE(size) {
        picket_heap *const heap = open_heap(region_for(size));
        must_free(filled_block(size));
        must_free(filled_block(size));
        unsigned char *const blocks[] = {
            picket_heap_alloc(heap, size),
            picket_heap_calloc(heap, 1, size),
            picket_heap_alloc_aligned(heap, 256, size),
            picket_heap_realloc(heap, filled_block(size + 40), size),
            picket_heap_realloc(heap, filled_block(size / 2), size),
        };
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            const unsigned char original = blocks[i][size];
            blocks[i][size] = 0;
            assert_int_equal(picket_heap_free(heap, blocks[i]), PICKET_OVERFLOW);
            expect_fault(PICKET_CALL_FREE, overflow_at(blocks[i], size, size));
            blocks[i][size] = original;
        }
        expect_healthy();
    }
}

TEST(long_overflow_is_blamed_on_its_source) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const source = filled_block(size);
        unsigned char *const victim = filled_block(100);
        memset(source, 'A', (size_t)(victim - source) + 10);
        expect_walker_finds(overflow_at(source, size, size));
        expect_refusal(source, size, overflow_at(source, size, size));
        expect_refusal(victim, 100, overflow_at(source, size, size));
    }
}

TEST(underflow) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const first = filled_block(size);
        unsigned char *const second = filled_block(size);
        for (ptrdiff_t offset = -1; offset > -8; offset--) {
            diagnosis expected = {PICKET_UNDERFLOW, PICKET_RULE_TAG, first, size, offset};
            expect_caught(first, first[offset] ^ 0x40, expected);
            expected.block = second;
            expect_caught(second, second[offset] ^ 1, expected);
        }
        for (ptrdiff_t offset = -4; offset < 0; offset++) {
            second[offset] ^= 0xEE;
        }
        expect_walker_finds((diagnosis){PICKET_UNDERFLOW, PICKET_RULE_TAG, second, size, -4});
    }
}

TEST(double_free_of_a_held_block) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const block = filled_block(size);
        must_free(block);
        const diagnosis expected = {PICKET_DOUBLE_FREE, PICKET_RULE_NONE, block, size, 0};
        expect_refusal(block, size, expected);
        expect_healthy();
        memset(block, 0xAB, size);
        expect_refusal(block, size, expected);
    }
}

TEST(double_free_after_merging) {
    FOR_EACH_SIZE(size) {
        for (int no_wipe = 0; no_wipe <= 1; no_wipe++) {
            open_heap_with(region_for(size), (picket_heap_options){.no_wipe = no_wipe});
            unsigned char *const blocks[] = {filled_block(size), filled_block(size),
                                             filled_block(size)};
            must_free(blocks[1]);
            must_free(blocks[0]);
            must_free(blocks[2]);
            release_held();
            for (size_t i = 0; i < COUNT_OF(blocks); i++) {
                memset(blocks[i], 0xAB, size);
                expect_refusal(
                    blocks[i], size,
                    (diagnosis){PICKET_DOUBLE_FREE, PICKET_RULE_NONE, blocks[i], UNKNOWN, 0});
            }
        }
    }
}

TEST(old_pointer_after_realloc_moved) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const block = filled_block(size);
        filled_block(1);
        assert_ptr_not_equal(picket_heap_realloc(it.heap, block, size + 64), block);
        expect_refusal(block, size,
                       (diagnosis){PICKET_DOUBLE_FREE, PICKET_RULE_NONE, block, size, 0});
    }
}

static void expect_invalid(void *pointer) {
    expect_refusal(pointer, 0,
                   (diagnosis){PICKET_INVALID_POINTER, PICKET_RULE_NONE, pointer, UNKNOWN, 0});
}

TEST(pointers_that_were_never_returned) {
    _Alignas(16) static unsigned char other_region[1024];
    const picket_heap_options unwatched = {.secret = 0x5EC2E7, .hide_from_sanitizers = true};
    picket_heap *const other = picket_heap_create(other_region, sizeof other_region, &unwatched);
    void *const foreign = picket_heap_alloc(other, 8);
    _Alignas(16) unsigned char on_stack[32];
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const block = filled_block(size);
        expect_invalid(block + 1);
        expect_invalid(block + 8);
        expect_invalid(block - 8);
        expect_invalid(block + 16); /* inside the block, or just past the top */
        expect_invalid(on_stack + 16);
        expect_invalid(foreign);
        expect_invalid(it.heap);
        expect_invalid(it.region + it.size - 16);
        expect_invalid((void *)(uintptr_t)16);
        expect_invalid((void *)(UINTPTR_MAX - 15));
        expect_healthy();
    }
}

TEST(copied_header_does_not_make_a_block) {
    open_heap(4096);
    unsigned char *const model = filled_block(24);
    unsigned char *const host = filled_block(200);
    memcpy(host + 8, model - 8, 40);
    expect_invalid(host + 16);
}

TEST(block_of_a_nested_heap) {
    open_heap(8192);
    picket_heap *const inner = picket_heap_create(
        filled_block(1024), 1024,
        &(picket_heap_options){.secret = 0x5EC2E7, .hide_from_sanitizers = true});
    expect_invalid(picket_heap_alloc(inner, 24));
}

TEST(block_of_an_earlier_heap_in_the_same_memory) {
    open_heap(4096);
    filled_block(24);
    unsigned char *const stale = filled_block(24);
    picket_heap_options same = {.secret = 0x5EC2E7, .hide_from_sanitizers = true};
    picket_heap *const later = picket_heap_create(it.region, it.size, &same);
    assert_non_null(picket_heap_alloc(later, 500));
    unsigned char old_header[8];
    memcpy(old_header, stale - 8, 8);
    /* The same calls now give another header at that place. */
    picket_heap *const last = picket_heap_create(it.region, it.size, &same);
    picket_heap_alloc(last, 24);
    assert_ptr_equal(picket_heap_alloc(last, 24), stale);
    assert_memory_not_equal(stale - 8, old_header, 8);
}

/* Allocates and frees one size until the heap reports a fault. Returns how often it allocated. */
static size_t churn_until_fault(size_t size, const unsigned char *damaged) {
    size_t allocations = 0;
    while (it.faults == 0 && allocations < 500) {
        unsigned char *const block = picket_heap_alloc(it.heap, size);
        allocations++;
        assert_false(block != NULL && block <= damaged && damaged < block + size);
        picket_heap_free(it.heap, block);
    }
    return allocations;
}

/* A held block's last 8 bytes link it to its queue. */
static size_t link_offset(size_t size) {
    return (size + 7) / 16 * 16;
}

TEST(write_after_free_is_found_and_the_block_retired) {
    FOR_EACH_SIZE(size) {
        const size_t offsets[] = {0, size / 2, size - (size > 0)};
        for (size_t i = 0; i < COUNT_OF(offsets); i++) {
            open_heap(region_for(size));
            unsigned char *const block = filled_block(size);
            must_free(block);
            block[offsets[i]] ^= 0x10;
            const diagnosis expected = {PICKET_WRITE_AFTER_FREE,
                                        offsets[i] < link_offset(size) ? PICKET_RULE_WIPED
                                                                       : PICKET_RULE_LINK,
                                        block, size, (ptrdiff_t)offsets[i]};
            expect_walker_finds(expected);
            assert_in_range(churn_until_fault(size, block + offsets[i]), 1, 2);
            const bool has_own_queue = size <= 1032 && link_offset(size) + 32 <= it.size / 32;
            expect_fault(has_own_queue ? PICKET_CALL_ALLOC : PICKET_CALL_FREE, expected);

            assert_int_equal(churn_until_fault(size, block + offsets[i]), 500);
            assert_true(picket_heap_get_stats(it.heap).retired_bytes >= size + 8);
            expect_healthy();
        }
    }
}

TEST(write_to_any_byte_of_a_merged_block) {
    FOR_EACH_SIZE(size) {
        const size_t capacity = (size + 23) / 16 * 16 - 8;
        for (size_t offset = 0; offset < capacity; offset += offset < 70 ? 1 : capacity / 3) {
            open_heap(region_for(size));
            unsigned char *const block = filled_block(size);
            filled_block(1);
            must_free(block);
            release_held();
            block[offset] ^= 0x20;
            const picket_rule rule = offset < 8               ? PICKET_RULE_LINK
                                     : offset >= capacity - 4 ? PICKET_RULE_FOOTER
                                                              : PICKET_RULE_WIPED;
            const diagnosis expected = {PICKET_WRITE_AFTER_FREE, rule, block, UNKNOWN,
                                        (ptrdiff_t)offset};
            expect_walker_finds(expected);
            assert_null(picket_heap_alloc(it.heap, size));
            expect_fault(PICKET_CALL_ALLOC, expected);
            assert_ptr_not_equal(filled_block(size), block);
            expect_healthy();
        }
    }
}

TEST(damage_in_a_long_queue_surfaces_within_256_kib) {
    enum { SIZE = 40, COUNT = 20000 };
    open_heap(64 << 20);
    static unsigned char *blocks[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        blocks[i] = filled_block(SIZE);
    }
    for (size_t i = 0; i < COUNT; i++) {
        must_free(blocks[i]);
    }
    blocks[COUNT - 1][20] = 1;
    size_t allocated = 0;
    while (it.faults == 0 && allocated <= 256 * 1024) {
        allocated += SIZE * churn_until_fault(SIZE, blocks[COUNT - 1] + 20);
    }
    assert_int_equal(it.fault.kind, PICKET_WRITE_AFTER_FREE);
    assert_true(allocated <= 256 * 1024);
}

TEST(sized_free_with_the_wrong_size) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const block = filled_block(size);
        const size_t wrong[] = {size + 1, size - 1, size + 16, SIZE_MAX};
        for (size_t i = 0; i < COUNT_OF(wrong); i++) {
            assert_int_equal(picket_heap_free_sized(it.heap, block, wrong[i]), PICKET_WRONG_SIZE);
            expect_fault(PICKET_CALL_FREE,
                         (diagnosis){PICKET_WRONG_SIZE, PICKET_RULE_NONE, block, size, 0});
        }
        assert_int_equal(picket_heap_free_sized(it.heap, block, size), PICKET_OK);
    }
}

static void expect_zeros(const unsigned char *bytes, size_t from, size_t to) {
    while (from < to && bytes[from] == 0) {
        from++;
    }
    assert_true(from >= to);
}

TEST(old_contents_are_gone) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const block = filled_block(size);
        filled_block(1);
        must_free(block);
        expect_zeros(block, 0, link_offset(size));
        unsigned char old[8];
        memset(old, (int)(size % 97 + 1), sizeof old);
        assert_memory_not_equal(block + link_offset(size), old, sizeof old);

        must_free(filled_block(size));
        assert_ptr_equal(picket_heap_alloc(it.heap, size), block);
        expect_zeros(block, 0, size);
    }
}

TEST(the_block_just_freed_is_not_returned) {
    FOR_EACH_SIZE(size) {
        FOR_EACH_SIZE(next_size) {
            if (size > 4096 || next_size > 4096) {
                continue;
            }
            if (next_size == 0) {
                open_heap(1 << 20);
            }
            unsigned char *const block = filled_block(size);
            must_free(block);
            unsigned char *const next = filled_block(next_size);
            assert_true(next + next_size < block || block + size < next);
            must_free(next);
        }
    }
}

TEST(the_block_just_freed_is_the_last_resort) {
    FOR_EACH_SIZE(size) {
        open_heap(region_for(size));
        unsigned char *const older = filled_block(size + 16);
        filled_block(0);
        unsigned char *const latest = filled_block(size);
        size_t rest = 0;
        assert_true(picket_heap_largest_request(it.heap, &rest));
        filled_block(rest);
        must_free(older);
        must_free(latest);
        assert_ptr_equal(filled_block(size + 16), older);
        assert_ptr_equal(filled_block(size), latest);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(overflow_by_one_byte),
        HEAP_TEST(a_canary_starts_with_any_of_128_values),
        HEAP_TEST(overflow_anywhere_in_the_slack),
        HEAP_TEST(overflow_of_a_block_from_each_call),
        HEAP_TEST(long_overflow_is_blamed_on_its_source),
        HEAP_TEST(underflow),
        HEAP_TEST(double_free_of_a_held_block),
        HEAP_TEST(double_free_after_merging),
        HEAP_TEST(old_pointer_after_realloc_moved),
        HEAP_TEST(pointers_that_were_never_returned),
        HEAP_TEST(copied_header_does_not_make_a_block),
        HEAP_TEST(block_of_a_nested_heap),
        HEAP_TEST(block_of_an_earlier_heap_in_the_same_memory),
        HEAP_TEST(write_after_free_is_found_and_the_block_retired),
        HEAP_TEST(write_to_any_byte_of_a_merged_block),
        HEAP_TEST(damage_in_a_long_queue_surfaces_within_256_kib),
        HEAP_TEST(sized_free_with_the_wrong_size),
        HEAP_TEST(old_contents_are_gone),
        HEAP_TEST(the_block_just_freed_is_not_returned),
        HEAP_TEST(the_block_just_freed_is_the_last_resort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
