/* Each rule of the walker, broken alone. These tests know the layout, and forge valid tags. */
#include "fixture.h"

#include "heap/lists.h"
#include "heap/quarantine.h"

#define UNKNOWN PICKET_SIZE_UNKNOWN

enum { BLOCKS = 10, SIZE = 36, SPAN = 48 };

/* Blocks 1 and 3 are free, 5 and 7 held, and the others live. */
static unsigned char *payloads[BLOCKS];
static heap_offset blocks[BLOCKS];

static picket_heap *open_scene_with(picket_heap_options options) {
    picket_heap *const heap = open_heap_with(65536, options);
    for (size_t i = 0; i < BLOCKS; i++) {
        payloads[i] = filled_block(SIZE);
        blocks[i] = (heap_offset)(payloads[i] - it.region) - HEADER_BYTES;
    }
    must_free(payloads[1]);
    must_free(payloads[3]);
    release_held();
    must_free(payloads[5]);
    must_free(payloads[7]);
    expect_healthy();
    return heap;
}

static picket_heap *open_scene(void) {
    return open_scene_with((picket_heap_options){0});
}

static void expect_in_block(picket_status kind, picket_rule rule, size_t index, size_t size,
                            ptrdiff_t offset) {
    expect_walker_finds((diagnosis){kind, rule, payloads[index], size, offset});
}

static void expect_in_control(picket_rule rule, const void *field) {
    const ptrdiff_t offset = (const unsigned char *)field - it.region;
    expect_walker_finds((diagnosis){PICKET_CORRUPT, rule, it.heap, UNKNOWN, offset});
}

/* Changes one end of a link. */
static void write_link(picket_heap *heap, heap_offset node, link_side side, heap_offset to) {
    store32(heap, node + side, across(heap, node, (uint32_t)to));
}

static void put_on_list(picket_heap *heap, list_index list, heap_offset block) {
    mark_filled(heap, list % BITMAP_WORD_BITS);
    count_in(&heap->count.free, SPAN);
    fill_gap(heap, block, SPAN, read_link(heap, head_of(heap, list), NEXT));
}

static void set_queue_link(picket_heap *heap, heap_offset block, heap_offset next) {
    store64(heap, queue_link_of(block, SPAN), next * ENCODER ^ key_of(heap, block));
}

static held_queue queue_of_one(heap_offset block) {
    return (held_queue){(stored_offset)block, (stored_offset)block, SPAN, 0};
}

TEST(control) {
    for (size_t at = 0; at < offsetof(picket_heap, top); at++) {
        open_scene();
        it.region[at] ^= 4;
        expect_in_control(PICKET_RULE_CONTROL, it.heap);
    }
    const stored_offset bad_tops[] = {0, 8, 65536 + 8, 4097};
    for (size_t i = 0; i < COUNT_OF(bad_tops); i++) {
        open_scene()->top = bad_tops[i];
        expect_in_control(PICKET_RULE_CONTROL, it.heap);
    }
}

TEST(tag) {
    open_scene();
    payloads[2][-6] ^= 1;
    expect_in_block(PICKET_UNDERFLOW, PICKET_RULE_TAG, 2, SIZE, -6);
    open_scene();
    payloads[3][-1] ^= 1;
    expect_in_block(PICKET_WRITE_AFTER_FREE, PICKET_RULE_TAG, 3, UNKNOWN, -1);
    picket_heap *const heap = open_scene();
    it.region[heap->top + 5] ^= 1;
    expect_in_control(PICKET_RULE_TAG, it.region + heap->top + 5);
}

TEST(tiling) {
    const heap_span bad_spans[] = {0, 2 * SPAN};
    for (size_t i = 0; i < COUNT_OF(bad_spans); i++) {
        write_header(open_scene(), blocks[9], bad_spans[i], STATE_LIVE);
        expect_in_block(PICKET_CORRUPT, PICKET_RULE_TILING, 9, UNKNOWN, -8);
    }
    picket_heap *const heap = open_scene();
    write_header(heap, heap->top, 0, STATE_LIVE);
    expect_walker_finds(
        (diagnosis){PICKET_CORRUPT, PICKET_RULE_TILING, payload_of(heap, heap->top), UNKNOWN, -8});
}

TEST(canary) {
    open_scene();
    payloads[4][SIZE + 2] = 0;
    expect_in_block(PICKET_OVERFLOW, PICKET_RULE_CANARY, 4, SIZE, SIZE + 2);
}

TEST(wiped) {
    open_scene();
    payloads[3][20] = 1;
    expect_in_block(PICKET_WRITE_AFTER_FREE, PICKET_RULE_WIPED, 3, UNKNOWN, 20);
    open_scene();
    payloads[5][31] = 1;
    expect_in_block(PICKET_WRITE_AFTER_FREE, PICKET_RULE_WIPED, 5, SIZE, 31);
}

TEST(footer) {
    picket_heap *const heap = open_scene();
    store32(heap, blocks[2] - FOOTER_BYTES, footer_for(heap, SPAN + GRANULE));
    expect_in_block(PICKET_WRITE_AFTER_FREE, PICKET_RULE_FOOTER, 1, UNKNOWN, SPAN - 12);
}

TEST(neighbour_bit) {
    picket_heap *heap = open_scene();
    add_to_header(heap, blocks[2], -LEFT_FREE);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_NEIGHBOUR_BIT, 2, SIZE, -8);
    heap = open_scene();
    add_to_header(heap, blocks[0], LEFT_FREE);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_NEIGHBOUR_BIT, 0, SIZE, -8);
}

TEST(coalesced) {
    picket_heap *const heap = open_scene();
    memset(payloads[0], 0, SPAN - HEADER_BYTES);
    put_on_list(heap, list_for(heap, SPAN), blocks[0]);
    add_to_header(heap, blocks[1], LEFT_FREE);
    count_freed(heap, HEADER_BYTES + SIZE);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_COALESCED, 1, UNKNOWN, -8);
}

TEST(link_out_of_bounds) {
    write_link(open_scene(), node_of(blocks[3]), PREV, 0x12345678);
    picket_fault fault;
    assert_int_equal(picket_heap_check(it.heap, &fault), PICKET_WRITE_AFTER_FREE);
    assert_int_equal(fault.rule, PICKET_RULE_LINK);
    assert_ptr_equal(fault.block, payloads[3]);
    assert_int_equal(fault.offset, 4);
}

TEST(link_of_a_head) {
    picket_heap *const heap = open_scene();
    const heap_offset empty = head_of(heap, 9);
    write_link(heap, empty, NEXT, node_of(blocks[1]));
    expect_in_control(PICKET_RULE_LINK, it.region + empty);
}

TEST(link_to_a_live_block) {
    picket_heap *const heap = open_scene();
    const heap_offset head = head_of(heap, list_for(heap, SPAN));
    const heap_offset intruder = node_of(blocks[8]);
    write_link(heap, node_of(blocks[1]), NEXT, intruder);
    write_link(heap, intruder, PREV, node_of(blocks[1]));
    write_link(heap, intruder, NEXT, head);
    write_link(heap, head, PREV, intruder);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_LINK, 1, UNKNOWN, 0);
}

TEST(link_of_a_queue_to_the_sentinel) {
    picket_heap *const heap = open_scene();
    set_queue_link(heap, blocks[7], heap->top);
    picket_fault fault;
    assert_int_equal(picket_heap_check(heap, &fault), PICKET_WRITE_AFTER_FREE);
    assert_int_equal(fault.rule, PICKET_RULE_LINK);
    assert_ptr_equal(fault.block, payloads[7]);
}

TEST(right_list) {
    picket_heap *heap = open_scene();
    assert_true(unlist_block(heap, blocks[1], SPAN));
    put_on_list(heap, 9, blocks[1]);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_RIGHT_LIST, 1, UNKNOWN, 0);

    heap = open_scene();
    heap->queues[2] = queue_of_one(blocks[5]);
    heap->queues[3] = queue_of_one(blocks[7]);
    set_queue_link(heap, blocks[5], 0);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_RIGHT_LIST, 5, SIZE, 0);
}

TEST(listed) {
    picket_heap *heap = open_scene();
    assert_true(unlist_block(heap, blocks[1], SPAN));
    count_in(&heap->count.free, SPAN);
    expect_in_control(PICKET_RULE_LISTED, it.region + heap->setup.heads);

    heap = open_scene();
    heap->queues[3] = queue_of_one(blocks[7]);
    expect_in_control(PICKET_RULE_LISTED, it.region + heap->setup.heads);
}

TEST(order) {
    picket_heap *const heap = open_scene_with((picket_heap_options){.address_order = true});
    assert_true(unlist_block(heap, blocks[3], SPAN));
    put_on_list(heap, list_for(heap, SPAN), blocks[3]);
    expect_in_block(PICKET_CORRUPT, PICKET_RULE_ORDER, 1, UNKNOWN, 0);
}

TEST(bitmap) {
    picket_heap *heap = open_scene();
    *bitmap_word(heap, 0) |= 1U << 9;
    expect_in_control(PICKET_RULE_BITMAP, bitmap_word(heap, 0));
    heap = open_scene();
    heap->bitmap_summary |= 2;
    expect_in_control(PICKET_RULE_BITMAP, &heap->bitmap_summary);
    heap = open_scene_with((picket_heap_options){.lists = 3});
    *bitmap_word(heap, 0) |= 1U << 3;
    expect_in_control(PICKET_RULE_BITMAP, bitmap_word(heap, 0));
    heap = open_scene_with((picket_heap_options){.lists = 3});
    heap->bitmap_summary |= 2;
    expect_in_control(PICKET_RULE_BITMAP, &heap->bitmap_summary);
}

TEST(quarantine) {
    picket_heap *heap = open_scene();
    heap->queues[3].newest = (stored_offset)blocks[5];
    expect_in_control(PICKET_RULE_QUARANTINE, &heap->queues[3]);
    heap = open_scene();
    set_queue_link(heap, blocks[7], blocks[5]);
    expect_in_control(PICKET_RULE_QUARANTINE, &heap->queues[3]);
    heap = open_scene();
    heap->latest = (stored_offset)blocks[5];
    expect_in_control(PICKET_RULE_QUARANTINE, &heap->latest);

    heap = open_scene();
    heap->queues[3].bytes += SPAN;
    expect_in_control(PICKET_RULE_QUARANTINE, &heap->queues[3]);

    heap = open_scene();
    unsigned char *many[200];
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        many[i] = filled_block(SIZE + GRANULE);
    }
    for (size_t i = 0; i < COUNT_OF(many); i++) {
        must_free(many[i]);
    }
    expect_healthy();
    heap->queues[4].unchecked += SPAN + GRANULE;
    expect_in_control(PICKET_RULE_QUARANTINE, &heap->queues[4]);

    const picket_heap_options caps[] = {{.quarantine_blocks = 2}, {.quarantine_bytes = SPAN}};
    for (size_t i = 0; i < COUNT_OF(caps); i++) {
        heap = open_scene_with(caps[i]);
        block_site site;
        locate(heap, &site, blocks[9], reach_for(SIZE));
        hold(heap, queue_for(heap, SPAN), site);
        expect_in_control(PICKET_RULE_QUARANTINE, &heap->latest);
    }
}

TEST(counters) {
    for (size_t at = offsetof(picket_heap, frees); at < offsetof(picket_heap, latest); at++) {
        picket_heap *const heap = open_scene();
        it.region[at] ^= 1;
        expect_in_control(PICKET_RULE_COUNTERS, &heap->frees);
    }
}

TEST(damage_to_the_lists_is_reported_and_mended) {
    picket_heap *const heap = open_scene();
    const heap_offset head = head_of(heap, list_for(heap, SPAN));
    assert_ptr_equal(filled_block(SIZE), payloads[5]);
    it.region[head + 3] ^= 0x40;
    assert_null(picket_heap_alloc(heap, SIZE));
    expect_fault(PICKET_CALL_ALLOC,
                 (diagnosis){PICKET_CORRUPT, PICKET_RULE_LINK, heap, UNKNOWN, (ptrdiff_t)head});
    expect_healthy();
    assert_ptr_equal(filled_block(SIZE), payloads[1]);
}

/* Whatever the key, changing a stored word by some amount changes the decoded one by that amount
 * times the decoder. Two valid headers, or links, differ only below the upper part of the tag. */
static bool could_keep_the_tag(uint64_t change) {
    const uint64_t fields = (UINT64_C(1) << (8 + FIELD_BITS)) - 1;
    const uint64_t decoded = change * DECODER;
    return (decoded & 0xFF) == 0 && (decoded <= fields || 0 - decoded <= fields);
}

TEST(no_change_to_one_or_two_bytes_keeps_the_tag_for_any_key) {
    for (uint32_t shift = 0; shift < 64; shift += 8) {
        for (uint64_t step = 1; step <= 0xFF; step++) {
            assert_false(could_keep_the_tag(step << shift));
            for (uint32_t other = shift + 8; other < 64; other += 8) {
                for (int64_t second = -0xFF; second <= 0xFF; second++) {
                    const uint64_t both = (step << shift) + ((uint64_t)second << other);
                    if (could_keep_the_tag(both)) {
                        fail_msg("a change of %#llx", (unsigned long long)both);
                    }
                }
            }
        }
    }
}

TEST(every_change_to_one_byte_of_real_headers_and_links_is_seen) {
    for (uint64_t secret = 1; secret <= 20; secret++) {
        const picket_heap *const heap = open_scene_with((picket_heap_options){.secret = secret});
        for (uint32_t shift = 0; shift < 64; shift += 8) {
            for (uint64_t flips = 1; flips <= 0xFF; flips++) {
                for (size_t i = 0; i < BLOCKS; i++) {
                    const uint64_t word = load64(heap, blocks[i]) ^ flips << shift;
                    assert_false(tag_holds(decode_header(heap, blocks[i], word)));
                }
                const uint64_t link = load64(heap, queue_link_of(blocks[5], SPAN)) ^ flips << shift;
                assert_true((link ^ key_of(heap, blocks[5])) * DECODER > UINT32_MAX);
                assert_true(decode_link(heap, blocks[5], link) == BROKEN_LINK);
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        HEAP_TEST(control),
        HEAP_TEST(tag),
        HEAP_TEST(tiling),
        HEAP_TEST(canary),
        HEAP_TEST(wiped),
        HEAP_TEST(footer),
        HEAP_TEST(neighbour_bit),
        HEAP_TEST(coalesced),
        HEAP_TEST(link_out_of_bounds),
        HEAP_TEST(link_of_a_head),
        HEAP_TEST(link_to_a_live_block),
        HEAP_TEST(link_of_a_queue_to_the_sentinel),
        HEAP_TEST(right_list),
        HEAP_TEST(listed),
        HEAP_TEST(order),
        HEAP_TEST(bitmap),
        HEAP_TEST(quarantine),
        HEAP_TEST(counters),
        HEAP_TEST(damage_to_the_lists_is_reported_and_mended),
        HEAP_TEST(no_change_to_one_or_two_bytes_keeps_the_tag_for_any_key),
        HEAP_TEST(every_change_to_one_byte_of_real_headers_and_links_is_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
