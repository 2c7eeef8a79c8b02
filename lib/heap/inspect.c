#include "heap/inspect.h"

#include "heap/lists.h"
#include "heap/quarantine.h"

/* Eight bytes of the heap, or a guess at what they were. */
typedef union stored_word {
    uint64_t whole;
    uint32_t halves[2];
    uint8_t bytes[8];
} stored_word;

/* Whether `word` would be right. `at` is the header's or link's first byte. */
typedef bool word_test(probe *view, heap_offset at, const stored_word *word);

/* Also gives the probe the header's fields. */
HOT_INLINE bool is_right_header(probe *view, heap_offset at, const stored_word *word) {
    const block_header header = decode_header(view->heap, at, word->whole);
    const heap_span room = view->heap->top - at;
    view->left_flag = left_flag_of(header);
    view->extent = extent_of(header);
    view->span = span_of_extent(view->extent);
    const bool is_sound =
        tag_holds(header) && view->extent <= room &&
        (view->extent >= HEADER_BYTES || (room == 0 && state_of(header) == STATE_RETIRED));
    view->state = is_sound ? state_of(header) : STATE_DAMAGED;
    return is_sound;
}

block_state picket_probe_at(probe *view, heap_offset block) {
    view->block = block;
    view->state = STATE_DAMAGED;
    if (block % GRANULE == HEADER_BYTES && block >= view->heap->setup.first &&
        block <= view->heap->top) {
        is_right_header(view, block, &(stored_word){load64(view->heap, block)});
    }
    return view->state;
}

block_state picket_state_at(const picket_heap *heap, heap_offset block) {
    probe view;
    view.heap = heap;
    return picket_probe_at(&view, block);
}

void picket_probe_rewind(probe *view) {
    view->left = 0;
    picket_probe_at(view, view->heap->setup.first);
}

picket_status picket_probe_open(probe *view, const picket_heap *heap, picket_call call) {
    view->fault.call = call;
    view->heap = heap;
    if (!picket_heap_control_holds(heap)) {
        return picket_blame_heap(view, PICKET_RULE_CONTROL, 0);
    }
    picket_probe_rewind(view);
    return PICKET_OK;
}

heap_offset picket_probe_right(const probe *view) {
    heap_offset block = view->block;
    if (LIKELY(view->state != STATE_DAMAGED)) {
        return block + view->span;
    }
    while (block < view->heap->top && picket_state_at(view->heap, block) == STATE_DAMAGED) {
        block += GRANULE;
    }
    return block;
}

HOT_WHOLE block_state picket_probe_step(probe *view) {
    view->left = view->block;
    return picket_probe_at(view, picket_probe_right(view));
}

picket_status picket_blame_heap(probe *view, picket_rule rule, heap_offset at) {
    view->fault.rule = rule;
    view->fault.block = view->heap;
    view->fault.size = PICKET_SIZE_UNKNOWN;
    view->fault.offset = (ptrdiff_t)at;
    return view->fault.kind = PICKET_CORRUPT;
}

picket_status picket_blame_block(probe *view, picket_status kind, picket_rule rule,
                                 heap_offset at) {
    picket_blame_heap(view, rule, at - node_of(view->block));
    view->fault.block = payload_of(view->heap, view->block);
    if (view->state <= STATE_HELD) {
        view->fault.size = view->extent - HEADER_BYTES;
    }
    return view->fault.kind = kind;
}

static uint32_t first_changed_byte(uint32_t changed_bits) {
    return (uint32_t)__builtin_ctz(changed_bits) / 8;
}

/* Looks for one byte from `at` on whose change would make its word right. Returns it, or 0. */
static COLD heap_offset find_repair(probe *view, heap_offset at, word_test *is_right) {
    const heap_offset start = at - at % sizeof(stored_word);
    stored_word word = {load64(view->heap, start)};
    for (size_t tries = (at - start) * 256; tries < sizeof word * 256; tries++) {
        word.bytes[tries / 256]++;
        if (is_right(view, at, &word)) {
            return start + tries / 256;
        }
    }
    return 0;
}

heap_offset picket_probe_restore(probe *view) {
    const picket_heap *const heap = view->heap;
    const heap_offset block = view->block;
    const heap_offset repaired = find_repair(view, block, is_right_header);
    if (repaired != 0) {
        return repaired;
    }
    /* The first four bytes alone decode to the flags and the slack, and the next header tells the
     * span. */
    const block_header header = read_header(heap, block);
    const heap_span span = picket_probe_right(view) - block;
    const size_t extent = span - ~(uint32_t)header / 8 % GRANULE;
    const stored_word guess = {encode_header(heap, block, extent, header % (1 << REACH_SHIFT))};
    if (guess.halves[0] != load32(heap, block) || !is_right_header(view, block, &guess)) {
        return block;
    }
    return block + 4 + first_changed_byte(guess.halves[1] ^ load32(heap, block + 4));
}

picket_status picket_blame_header(probe *view) {
    const heap_offset block = view->block;
    if (tag_holds(read_header(view->heap, block))) {
        picket_blame_block(view, PICKET_CORRUPT, PICKET_RULE_TILING, block);
        return PICKET_CORRUPT;
    }
    const heap_offset at = picket_probe_restore(view);
    const bool is_known = view->state != STATE_DAMAGED;
    if (block == view->heap->top) {
        picket_blame_heap(view, PICKET_RULE_TAG, at);
    } else {
        const bool was_freed = is_known && view->state != STATE_LIVE;
        picket_blame_block(view, was_freed ? PICKET_WRITE_AFTER_FREE : PICKET_UNDERFLOW,
                           PICKET_RULE_TAG, at);
    }
    /* The left neighbour is to blame instead if its canary is that byte, or was run through. */
    if (at == block && picket_probe_at(view, view->left) == STATE_LIVE) {
        if (view->span == view->extent) {
            picket_blame_block(view, PICKET_OVERFLOW, PICKET_RULE_CANARY, at);
        } else if (!is_known) {
            picket_inspect_canary(view);
        }
    }
    picket_probe_at(view, block);
    return view->fault.kind;
}

picket_status picket_inspect_canary(probe *view) {
    const picket_heap *const heap = view->heap;
    /* Whole words take in some payload, which on a shared heap another thread may be writing. */
    if (!BUILT_FOR_SIZE && !has_mode(heap, MODE_LOCKED)) {
        block_site site;
        locate(heap, &site, view->block, reach_of(view->extent));
        if (canary_holds(heap, &site, AS_VECTOR)) {
            return PICKET_OK;
        }
    }
    for (heap_offset at = view->block + view->extent; at % GRANULE != HEADER_BYTES; at++) {
        if (load8(heap, at) != canary_byte(heap, view->block, at)) {
            return picket_blame_block(view, PICKET_OVERFLOW, PICKET_RULE_CANARY, at);
        }
    }
    return PICKET_OK;
}

size_t picket_live_extent(const picket_heap *heap, heap_offset block) {
    probe view;
    view.heap = heap;
    return picket_probe_at(&view, block) == STATE_LIVE &&
                   picket_inspect_canary(&view) == PICKET_OK &&
                   tag_holds(read_header(heap, block + view.span))
               ? view.extent
               : 0;
}

static bool is_right_list_link(probe *view, heap_offset at, const stored_word *word) {
    const link_side side = (link_side)(at % LINK_BYTES);
    return follow_word(view->heap, at - side, side, word->halves[side / PREV]) != 0;
}

static bool is_right_queue_link(probe *view, heap_offset at, const stored_word *word) {
    (void)at;
    return decode_link(view->heap, view->block, word->whole) != BROKEN_LINK;
}

/* Whether a link that leads to `node` may fail through the fault of that node's link on `side`. */
static bool may_be_culprit(const picket_heap *heap, heap_offset node, link_side side) {
    const bool is_node = is_head(heap, node) ? node >= heap->setup.heads && node % LINK_BYTES == 0
                                             : picket_state_at(heap, block_of(node)) == STATE_FREE;
    return is_node && follow(heap, node, side) == 0;
}

/* Each of the next three returns the first damaged byte of its part of a freed block, or 0. */

/* When two links disagree, a link is to blame if it can be repaired, or if the other end cannot be
 * at fault. */
HOT_SHARED heap_offset list_link_damage(probe *view, link_side side) {
    const heap_offset node = node_of(view->block);
    if (LIKELY(follow(view->heap, node, side) != 0)) {
        return 0;
    }
    const heap_offset repaired = find_repair(view, node + side, is_right_list_link);
    if (repaired != 0 ||
        may_be_culprit(view->heap, read_link(view->heap, node, side), side ^ PREV)) {
        return repaired;
    }
    return node + side;
}

HOT_INLINE heap_offset zeros_damage(const probe *view, size_t from, size_t to) {
    const bool is_held = view->state == STATE_HELD;
    const size_t first = is_held ? HEADER_BYTES : GRANULE;
    const size_t last = view->span - (is_held ? LINK_BYTES : FOOTER_BYTES);
    from = from > first ? from : first;
    to = to < last ? to : last;
    return from >= to || LIKELY(range_is_wiped(view->heap, view->block + from, to - from))
               ? 0
               : first_unwiped(view->heap, view->block + from);
}

/* A held block's link, or a free one's footer. */
HOT_INLINE heap_offset end_damage(probe *view) {
    const heap_offset end = view->block + view->span;
    if (view->state == STATE_HELD) {
        if (LIKELY(next_held(view->heap, view->block, view->span) != BROKEN_LINK)) {
            return 0;
        }
        const heap_offset repaired = find_repair(view, end - LINK_BYTES, is_right_queue_link);
        return repaired != 0 ? repaired : end - LINK_BYTES;
    }
    const uint32_t changed =
        load32(view->heap, end - FOOTER_BYTES) ^ footer_for(view->heap, view->span);
    return changed == 0 || view->span == GRANULE ? 0
                                                 : end - FOOTER_BYTES + first_changed_byte(changed);
}

picket_status picket_inspect_freed(probe *view, size_t from, size_t to) {
    picket_rule rule = PICKET_RULE_LINK;
    heap_offset at = 0;
    if (from == 0 && view->state == STATE_FREE) {
        at = list_link_damage(view, NEXT);
        at = at != 0 ? at : list_link_damage(view, PREV);
    }
    if (at == 0) {
        rule = PICKET_RULE_WIPED;
        at = zeros_damage(view, from, to);
    }
    if (at == 0 && to == view->span) {
        rule = view->state == STATE_HELD ? PICKET_RULE_LINK : PICKET_RULE_FOOTER;
        at = end_damage(view);
    }
    return at == 0 ? PICKET_OK : picket_blame_block(view, PICKET_WRITE_AFTER_FREE, rule, at);
}
