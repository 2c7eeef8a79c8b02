/* No write of a script reaches the process allocator's records, so its walker would never meet a
 * bad one. Here each record that concerns one block is falsified in turn, the walker must name its
 * rule, and it is put back. */
#include <string.h>

#include "malloc/internal.h"
#include "malloc/paths/paths.h"
#include "script/malloc_state.h"

enum { MOST_CHANGES = 8, MOST_BYTES_SWEPT = 2048 };

typedef struct change {
    void *field;
    size_t size;
    uint64_t truth;
} change;

typedef struct forgery {
    script_run *run;
    instance *heap;
    change changes[MOST_CHANGES];
    size_t count;
} forgery;

static void set_field(forgery *lie, void *field, size_t size, uint64_t value) {
    if (memcmp(field, &value, size) != 0) {
        change *const made = &lie->changes[lie->count++];
        *made = (change){field, size, 0};
        memcpy(&made->truth, field, size);
        memcpy(field, &value, size);
    }
}

static picket_fault walk_and_put_back(forgery *lie, bool alone) {
    picket_fault fault = {0};
    if (picket_instance_check(lie->heap, alone, &fault) != fault.kind) {
        fault = (picket_fault){0};
    }
    while (lie->count > 0) {
        const change *const made = &lie->changes[--lie->count];
        memcpy(made->field, &made->truth, made->size);
    }
    return fault;
}

static void expect_rule(forgery *lie, const char *name, picket_rule rule) {
    if (lie->count == 0) {
        return;
    }
    const picket_fault fault = walk_and_put_back(lie, true);
    if (fault.kind != PICKET_CORRUPT || fault.rule != rule) {
        run_fail(lie->run, fault.kind == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS, 0,
                 0, "the walker names the rule that a false record breaks",
                 "for %s it named '%s', not '%s'", name, picket_rule_name(fault.rule),
                 picket_rule_name(rule));
    }
}

#define SET(field, value)                                                                          \
    set_field(lie, (void *)&(field), sizeof(__typeof__(field)), (uint64_t)(value))
#define TELL(field, value, rule) (SET(field, value), expect_rule(lie, #field, PICKET_RULE_##rule))

/* For bytes that the model cannot tell are watched. */
static void write_stray(forgery *lie, unsigned char *byte, picket_status kind) {
    SET(*byte, *byte ^ 1);
    const picket_fault fault = walk_and_put_back(lie, false);
    const slab_view *const view = view_at(lie->heap, byte);
    const bool names_slot = kind != PICKET_WRITE_AFTER_FREE || byte < view->slots ||
                            (size_t)fault.offset == (size_t)(byte - view->slots) % view->slot_size;
    if (fault.kind != kind || (const unsigned char *)fault.block + fault.offset != byte ||
        !names_slot) {
        run_fail(lie->run, fault.kind == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS,
                 (uintptr_t)byte, 0, "the walker names a changed byte between blocks",
                 "it gave %s at offset %td, not %s", picket_status_name(fault.kind), fault.offset,
                 picket_status_name(kind));
    }
}

static void forge_view(forgery *lie, slab_view *view) {
    TELL(view->first_unit, view->first_unit + 1, PAGE_MAP);
    TELL(view->class_id, view->class_id ^ 1, PAGE_MAP);
    TELL(view->inverse, view->inverse - 1, PAGE_MAP);
    TELL(view->size_shift, view->size_shift + 1, PAGE_MAP);
    TELL(view->queue_offset, view->queue_offset + sizeof(queue), PAGE_MAP);
    TELL(view->slot_count, view->slot_count - 1, PAGE_MAP);
    TELL(view->slot_count, 0, PAGE_MAP);
    TELL(view->slots, (uintptr_t)view->slots / UNIT_BYTES * UNIT_BYTES, PAGE_MAP);
    TELL(view->slots, (uintptr_t)view->slots + UNIT_BYTES, PAGE_MAP);
    TELL(view->owner_id, view->owner_id + 1, OWNER);
    SET(view->size_shift, view->size_shift - 1);
    TELL(view->slot_size, view->slot_size / 2, PAGE_MAP);
}

static void forge_states(forgery *lie, slab *owned, size_t live_index) {
    const slab_view *const view = view_of(owned);
    TELL(view->states[live_index], STATE_QUEUED, QUEUE);
    TELL(view->states[live_index], STATE_RETIRED, COUNTERS);
    if (view->slot_size < STATE_SLACK_MAX) {
        TELL(view->states[live_index], view->slot_size + 1, STATE);
    }
    if (owned->carved_count < owned->slot_count) {
        TELL(view->states[owned->carved_count], STATE_RETIRED, STATE);
        TELL(view->states[owned->slot_count - 1], STATE_QUEUED, STATE);
    }
    for (size_t index = owned->carved_count; index-- > 0;) {
        if (view->states[index] == STATE_FREE) {
            const uint64_t stripe = bit_run((unsigned)index >> owned->stripe_shift, 1);
            TELL(owned->free_stripes, owned->free_stripes & ~stripe, STATE);
            TELL(view->states[index], STATE_RETIRED, COUNTERS);
            break;
        }
    }
}

static void forge_slab(forgery *lie, slab *owned) {
    const slab_view *const view = view_of(owned);
    const unsigned char *const start = unit_start(owned->segment, view->first_unit);
    TELL(owned->free_count, owned->free_count + 1, COUNTERS);
    TELL(owned->dirty_bytes, slot_at(view, owned->carved_count) - 1 - start, COUNTERS);
    TELL(owned->dirty_bytes, owned->unit_count * UNIT_BYTES + 1, PAGE_MAP);
    TELL(owned->carved_count, owned->slot_count + 1, PAGE_MAP);
    TELL(owned->unit_count, owned->unit_count - 1, PAGE_MAP);
    TELL(owned->unit_count, owned->unit_count + 1, PAGE_MAP);
    TELL(owned->unit_count, SEGMENT_UNITS + 1, PAGE_MAP);
    TELL(owned->segment, 0, PAGE_MAP);
    TELL(owned->unchecked_stripes, owned->unchecked_stripes == 0, OWNER);
    if (is_listed(&owned->with_room)) {
        TELL(owned->with_room.from, &owned->unchecked.next, OWNER);
        TELL(owned->with_room.next, &owned->with_room, OWNER);
    }
    if (owned->unit_count > 1) {
        slab_view *const last = &owned->segment->views[view->first_unit + owned->unit_count - 1];
        forge_view(lie, last);
        TELL(last->states, last->states + 1, PAGE_MAP);
    }
}

static void write_around(forgery *lie, const slab *owned, size_t live_index) {
    const slab_view *const view = view_of(owned);
    unsigned char *const start = unit_start(owned->segment, view->first_unit);
    unsigned char *const uncarved = slot_at(view, owned->carved_count);
    const bool next_is_live =
        live_index + 1 < owned->slot_count && is_live(view->states[live_index + 1]);
    write_stray(lie, slot_at(view, live_index + 1) - 1,
                next_is_live ? PICKET_UNDERFLOW : PICKET_OVERFLOW);
    write_stray(lie, start, PICKET_WRITE_AFTER_FREE);
    write_stray(lie, view->slots - 2, PICKET_WRITE_AFTER_FREE);
    write_stray(lie, view->slots - 1,
                is_live(view->states[0]) ? PICKET_UNDERFLOW : PICKET_WRITE_AFTER_FREE);
    if (uncarved < start + owned->dirty_bytes) {
        write_stray(lie, uncarved, PICKET_WRITE_AFTER_FREE);
        write_stray(lie, start + owned->dirty_bytes - 1, PICKET_WRITE_AFTER_FREE);
    }
}

static void expect_refused(forgery *lie, const unsigned char *pointer, picket_status kind) {
    malloc_state *const state = lie->run->state;
    thread_context *const thread = script_malloc_enter(lie->run);
    state->is_probing = true;
    picket_instance_size(thread, pointer);
    state->is_probing = false;
    if (state->reported != kind) {
        run_fail(lie->run, SCRIPT_RULE_DIAGNOSIS, (uintptr_t)pointer, 0,
                 "only the start of a slot is taken for a freed block", "it gave %s, not %s",
                 picket_status_name(state->reported), picket_status_name(kind));
    }
}

/* The model does not know where slots start. An address may also have been a large block's. */
static void pass_near_misses(forgery *lie, const slab *owned) {
    const slab_view *const view = view_of(owned);
    const unsigned char *const start = unit_start(owned->segment, view->first_unit);
    const unsigned char *const past = slot_at(view, owned->slot_count);
    if (!is_live(view->states[owned->slot_count - 1])) {
        expect_refused(lie, past - view->slot_size, PICKET_DOUBLE_FREE);
    }
    if (lie->heap->large.unmap_count == 0) {
        expect_refused(lie, start, PICKET_INVALID_POINTER);
        expect_refused(lie, past - 1, PICKET_INVALID_POINTER);
        if (past < start + (size_t)owned->unit_count * UNIT_BYTES) {
            expect_refused(lie, past, PICKET_INVALID_POINTER);
        }
    }
}

static void forge_segment(forgery *lie, segment *home, uint64_t used_unit) {
    TELL(home->window, home->window + 1, PAGE_MAP);
    TELL(home->idle_units, home->idle_units | used_unit, PAGE_MAP);
    TELL(home->dirty_units, home->dirty_units | used_unit, PAGE_MAP);
    TELL(home->unchecked_units, home->unchecked_units | used_unit, PAGE_MAP);
    TELL(home->retired_units, used_unit, PAGE_MAP);
    TELL(home->retired_units, home->idle_units, PAGE_MAP);
    TELL(home->by_idle_run.from, is_listed(&home->by_idle_run) ? NULL : home, PAGE_MAP);
    TELL(home->by_dirty_run.from, is_listed(&home->by_dirty_run) ? NULL : home, PAGE_MAP);
    TELL(home->unchecked.from, is_listed(&home->unchecked) ? NULL : home, PAGE_MAP);
    if (home->idle_units != 0) {
        run_index *const index = &lie->heap->pool.idle[home->pages];
        const uint64_t length = bit_run(picket_longest_run(home->idle_units) - 1, 1);
        TELL(index->lengths, index->lengths & ~length, PAGE_MAP);
    }
    const uint64_t once_used = (home->dirty_units | home->discarded_units) & home->idle_units;
    if (once_used != 0 && home->dirty_bytes[highest_bit(once_used)] > 0) {
        const unsigned unit = highest_bit(once_used);
        write_stray(lie, unit_start(home, unit) + home->dirty_bytes[unit] - 1,
                    PICKET_WRITE_AFTER_FREE);
    }
}

/* With links and counts that all agree. */
static void move_list(forgery *lie, slab_set *from, slab_set *to) {
    if (from->with_room != NULL && to->with_room == NULL) {
        SET(to->with_room, from->with_room);
        SET(from->with_room->from, &to->with_room);
        SET(to->room, from->room);
        SET(from->room, 0);
        TELL(from->with_room, 0, OWNER);
    }
}

static void forge_owner(forgery *lie, thread_context *owner, size_class class_id) {
    slab_set *const set = &owner->sets[class_id];
    TELL(owner->taken_slots, owner->taken_slots + 1, COUNTERS);
    TELL(set->room, set->room + 1, COUNTERS);
    TELL(set->with_room, 0, COUNTERS);
    TELL(set->unchecked, 0, OWNER);
    SET(set->room, 0);
    TELL(set->with_room, 0, OWNER);
    move_list(lie, set, &owner->sets[class_id > 0 ? class_id - 1 : 0]);
    move_list(lie, set, &thread_after(lie->heap, owner)->sets[class_id]);
}

static void forge_queue(forgery *lie, queue *ring) {
    queue_entry *const entry = &ring->entries[(ring->tail - 1) & ring->mask];
    TELL(entry->slot, (uintptr_t)entry->slot + 1, QUEUE);
    TELL(ring->mark, ring->mark ^ 1, QUEUE);
    TELL(ring->slot_size, ring->slot_size + MIN_ALIGNMENT, QUEUE);
    TELL(ring->tail, ring->head + ring->mask + 2, QUEUE);
    TELL(ring->tail, ring->tail - 1, QUEUE);
}

/* The walker has a check of its own, so this tries the one that allocation makes. */
static void sweep_free_slot(forgery *lie, unsigned char *slot, size_t length) {
    const size_t lanes = lie->heap->config.lane_bytes;
    for (size_t at = 0; at < length; at++) {
        if (at == MOST_BYTES_SWEPT / 2 && length > MOST_BYTES_SWEPT) {
            at = length - MOST_BYTES_SWEPT / 2;
        }
        slot[at] = 1;
        const bool passes = WITH_LANES(lanes, picket_are_slots_wiped, slot, length);
        slot[at] = 0;
        if (passes) {
            run_fail(lie->run, SCRIPT_RULE_MISSED, (uintptr_t)slot, (ptrdiff_t)at,
                     "every byte of a slot is checked before reuse", "byte %zu of %zu is not", at,
                     length);
        }
    }
}

static void forge_small(forgery *lie, const unsigned char *block) {
    segment *const home = segment_of(lie->heap, block);
    slab *const owned = &home->slabs[home->views[unit_of(block)].first_unit];
    slab_view *const view = &home->views[first_unit_of(owned)];
    const size_t index = (size_t)(block - view->slots) / view->slot_size;
    thread_context *const owner = owned->owner;
    forge_view(lie, view);
    forge_states(lie, owned, index);
    forge_slab(lie, owned);
    write_around(lie, owned, index);
    pass_near_misses(lie, owned);
    forge_segment(lie, home, bit_run(view->first_unit, 1));
    forge_owner(lie, owner, view->class_id);
    for (queue_kind kind = 0; kind < QUEUE_KINDS; kind++) {
        queue *const ring = &owner->queues[view->class_id][kind];
        if (queue_length(ring) > 0) {
            forge_queue(lie, ring);
            sweep_free_slot(lie, ring->entries[ring->head & ring->mask].slot,
                            smaller(ring->slot_size, 2 * MOST_BYTES_SWEPT));
        }
    }
}

static void forge_range(forgery *lie, large_range *range) {
    const size_t offset = (size_t)(range->block - range->memory.start);
    TELL(range->state, range->state == RANGE_LIVE ? RANGE_KEPT : RANGE_LIVE, RANGE);
    TELL(range->memory.start, (uintptr_t)range->block + 1, RANGE);
    TELL(range->size, range->used_bytes - offset + 1, RANGE);
    TELL(range->used_bytes, range->touched_bytes + 1, RANGE);
    TELL(range->touched_bytes, range->memory.length + 1, RANGE);
    TELL(range->by_state.from, &range->by_state.next, RANGE);
    TELL(range->by_state.next, &range->by_state, RANGE);
    TELL(range->by_state.next, 0, COUNTERS);
    large_table *const table = &lie->heap->large;
    for (size_t i = 0; i < table->bucket_count; i++) {
        if (table->buckets[i] == range) {
            TELL(table->buckets[i], range->next_in_bucket, RANGE);
        }
    }
}

static void forge_totals(forgery *lie) {
    instance *const heap = lie->heap;
    TELL(heap->used_bytes, heap->used_bytes + 1, COUNTERS);
    TELL(heap->pool.idle_bytes, heap->pool.idle_bytes + 1, COUNTERS);
    TELL(heap->large.live_count, heap->large.live_count + 1, COUNTERS);
    TELL(heap->large.live_bytes, heap->large.live_bytes + 1, COUNTERS);
    TELL(heap->large.kept_count, heap->large.kept_count + 1, COUNTERS);
    TELL(heap->large.kept_bytes, heap->large.kept_bytes + 1, COUNTERS);
    if (heap->large.live_count > 0) {
        TELL(heap->large.live_count, heap->large.live_count - 1, RANGE);
    }
}

void script_malloc_forge(script_run *run, script_id id) {
    forgery lie = {.run = run, .heap = ((const malloc_state *)run->state)->heap};
    const model_variable variable = model_get(&run->blocks, id);
    const unsigned char *const block = (const unsigned char *)variable.address;
    if (model_live_block(&variable) == NULL) {
        forge_totals(&lie);
    } else if (picket_range_find(&lie.heap->large, block) != NULL) {
        forge_range(&lie, picket_range_find(&lie.heap->large, block));
    } else {
        forge_small(&lie, block);
    }
}
