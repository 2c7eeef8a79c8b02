#include "heap/inspect.h"

#include "heap/lists.h"
#include "heap/quarantine.h"

heap_offset picket_next_header(const picket_heap *heap, heap_offset block) {
    const block_header header = read_header(heap, block);
    if (header_is_sound(heap, block, header)) {
        return block + span_of(header);
    }
    while (block < heap->top) {
        block += GRANULE;
        if (is_sound(heap, block)) {
            break;
        }
    }
    return block;
}

picket_status picket_blame_heap(const picket_heap *heap, picket_rule rule, heap_offset at,
                                picket_fault *fault) {
    fault->call = PICKET_CALL_CHECK;
    fault->rule = rule;
    fault->block = heap;
    fault->size = PICKET_SIZE_UNKNOWN;
    fault->offset = (ptrdiff_t)at;
    return fault->kind = PICKET_CORRUPT;
}

/* `header` is what the block's header should be, or 0 if that is not known. */
static picket_status blame(const picket_heap *heap, picket_status kind, picket_rule rule,
                           heap_offset block, block_header header, heap_offset at,
                           picket_fault *fault) {
    picket_blame_heap(heap, rule, at, fault);
    fault->block = payload_of(heap, block);
    fault->offset = (ptrdiff_t)(at - block) - HEADER_BYTES;
    if (state_of(header) == STATE_LIVE || state_of(header) == STATE_HELD) {
        fault->size = requested_size(header);
    }
    return fault->kind = kind;
}

picket_status picket_blame_block(const picket_heap *heap, picket_status kind, picket_rule rule,
                                 heap_offset block, heap_offset at, picket_fault *fault) {
    return blame(heap, kind, rule, block, read_header(heap, block), at, fault);
}

static uint32_t first_changed_byte(uint64_t changed_bits) {
    uint32_t index = 0;
    for (; changed_bits != 0 && (changed_bits & 0xFF) == 0; changed_bits >>= 8) {
        index++;
    }
    return index;
}

/* Whether `word` would be right at `at`. */
typedef bool word_test(const picket_heap *heap, heap_offset at, uint64_t word);

/* Looks for one byte whose change would make a word right. Returns the bits to flip, or 0. */
static COLD uint64_t find_repair(const picket_heap *heap, heap_offset at, uint64_t word,
                                 uint32_t bytes, word_test *is_right) {
    for (uint64_t unit = 1; bytes > 0; bytes--, unit <<= 8) {
        uint64_t flips = 0;
        for (uint32_t value = 1; value <= 0xFF; value++) {
            flips += unit;
            if (is_right(heap, at, word ^ flips)) {
                return flips;
            }
        }
    }
    return 0;
}

static bool is_right_header(const picket_heap *heap, heap_offset at, uint64_t word) {
    return header_is_sound(heap, at, decode(key_of(heap, at), word));
}

static bool is_right_list_link(const picket_heap *heap, heap_offset at, uint64_t word) {
    const link_side side = (link_side)(at % LINK_BYTES);
    return link_holds(heap, at - side, side, (uint32_t)word ^ link_key(heap, at - side));
}

/* Here `at` is the block, whose key the link has. */
static bool is_right_queue_link(const picket_heap *heap, heap_offset at, uint64_t word) {
    return decode_link(key_of(heap, at), word) < heap->top;
}

block_header picket_original_header(const picket_heap *heap, heap_offset block) {
    const uint64_t word = load64(heap, block);
    const uint64_t repair = find_repair(heap, block, word, HEADER_BYTES, is_right_header);
    const block_header header = decode(key_of(heap, block), word ^ repair);
    if (repair != 0) {
        return header;
    }
    /* The first four bytes alone decode to the lower half, and the next header tells the rest. */
    const heap_span span = picket_next_header(heap, block) - block;
    const uint32_t lower = (uint32_t)header;
    const size_t slack = (span - (lower >> EXTENT_SHIFT)) % GRANULE;
    const block_header guess = make_header(span - slack, lower % (1U << EXTENT_SHIFT));
    return (uint32_t)guess == lower && header_is_sound(heap, block, guess) ? guess : 0;
}

picket_status picket_blame_header(const picket_heap *heap, heap_offset left, heap_offset block,
                                  picket_fault *fault) {
    const block_header header = read_header(heap, block);
    if (tag_holds(header)) {
        return blame(heap, PICKET_CORRUPT, PICKET_RULE_TILING, block, 0, block, fault);
    }
    const block_header original = picket_original_header(heap, block);
    const uint64_t changed = encode(key_of(heap, block), original) ^ load64(heap, block);
    const heap_offset at = block + (original != 0 ? first_changed_byte(changed) : 0);

    const block_header left_header = left != 0 ? read_header(heap, left) : 0;
    if (at == block && state_of(left_header) == STATE_LIVE &&
        header_is_sound(heap, left, left_header)) {
        if (slack_of(left_header) == 0) {
            return picket_blame_block(heap, PICKET_OVERFLOW, PICKET_RULE_CANARY, left, at, fault);
        }
        /* A long overflow ran through the canary and into this header. */
        if (original == 0 && picket_inspect_canary(heap, left, fault) != PICKET_OK) {
            return fault->kind;
        }
    }
    if (block == heap->top) {
        return picket_blame_heap(heap, PICKET_RULE_TAG, at, fault);
    }
    const bool was_freed = original != 0 && state_of(original) != STATE_LIVE;
    return blame(heap, was_freed ? PICKET_WRITE_AFTER_FREE : PICKET_UNDERFLOW, PICKET_RULE_TAG,
                 block, original, at, fault);
}

static bool canary_byte_holds(const picket_heap *heap, heap_offset block, heap_offset at) {
    const uint8_t expected = (uint8_t)(key_of(heap, block) >> at % sizeof(uint64_t) * 8);
    return load8(heap, at) == expected;
}

picket_status picket_inspect_canary(const picket_heap *heap, heap_offset block,
                                    picket_fault *fault) {
    const block_view view = view_block(heap, block);
    const block_header header = view.header;
    /* Whole words take in some payload, which on a shared heap another thread may be writing. */
    if (!BUILT_FOR_SIZE && !has_mode(heap, MODE_LOCKED) && canary_holds(heap, as_live(view))) {
        return PICKET_OK;
    }
    const heap_offset end = block + span_of(header);
    for (heap_offset at = end - slack_of(header); at < end; at++) {
        if (!canary_byte_holds(heap, block, at)) {
            return picket_blame_block(heap, PICKET_OVERFLOW, PICKET_RULE_CANARY, block, at, fault);
        }
    }
    return PICKET_OK;
}

/* Whether a link that leads to `node` may fail through the fault of that node's link on `side`. */
static bool may_be_culprit(const picket_heap *heap, heap_offset node, link_side side) {
    if (is_head(heap, node)) {
        if (node < heap->heads || node % LINK_BYTES != 0) {
            return false;
        }
    } else if (!is_block_place(heap, block_of(node)) || !is_sound(heap, block_of(node))) {
        return false;
    } else {
        /* A salvage may have retired it a moment ago. */
        const block_state state = state_of(read_header(heap, block_of(node)));
        if (state != STATE_FREE && state != STATE_RETIRED) {
            return false;
        }
    }
    return !link_holds(heap, node, side, read_link(heap, node, side));
}

/* The first damaged byte of one list link, or 0. When two links disagree, a link is to blame if it
 * can be repaired, or if the other end cannot be at fault. */
static heap_offset list_link_damage(const picket_heap *heap, heap_offset node, link_side side) {
    const heap_offset to = read_link(heap, node, side);
    if (LIKELY(link_holds(heap, node, side, to))) {
        return 0;
    }
    const heap_offset at = node + side;
    const uint64_t repair =
        find_repair(heap, at, load32(heap, at), sizeof(uint32_t), is_right_list_link);
    return repair != 0 || !may_be_culprit(heap, to, side == NEXT ? PREV : NEXT)
               ? at + first_changed_byte(repair)
               : 0;
}

static heap_offset queue_link_damage(const picket_heap *heap, heap_offset block, heap_span span) {
    const heap_offset at = queue_link_of(block, span);
    const uint64_t word = load64(heap, at);
    return LIKELY(is_right_queue_link(heap, block, word))
               ? 0
               : at + first_changed_byte(
                          find_repair(heap, block, word, LINK_BYTES, is_right_queue_link));
}

picket_status picket_inspect_freed(const picket_heap *heap, heap_offset block, size_t from,
                                   size_t to, picket_fault *fault) {
    const block_header header = read_header(heap, block);
    const heap_span span = span_of(header);
    const bool is_held = state_of(header) == STATE_HELD;
    const bool reaches_end = to == span;
    picket_rule rule = PICKET_RULE_LINK;
    heap_offset at = 0;
    if (from == 0) {
        from = is_held ? HEADER_BYTES : GRANULE;
        at = is_held ? 0 : list_link_damage(heap, node_of(block), NEXT);
        at = is_held || at != 0 ? at : list_link_damage(heap, node_of(block), PREV);
    }
    if (reaches_end) {
        to -= is_held ? LINK_BYTES : FOOTER_BYTES;
    }
    if (at == 0 && from < to && !has_mode(heap, MODE_NO_WIPE) &&
        !range_is_wiped(heap, block + from, to - from)) {
        rule = PICKET_RULE_WIPED;
        at = first_unwiped(heap, block + from, to - from);
    }
    if (at == 0 && reaches_end) {
        if (is_held) {
            at = queue_link_damage(heap, block, span);
        } else if (!footer_holds(heap, block, span)) {
            rule = PICKET_RULE_FOOTER;
            at = block + to + first_changed_byte(load32(heap, block + to) ^ footer_for(heap, span));
        }
    }
    return at == 0 ? PICKET_OK
                   : picket_blame_block(heap, PICKET_WRITE_AFTER_FREE, rule, block, at, fault);
}
