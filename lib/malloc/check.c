/* The walker. It freezes the heap, which stops every change to slabs, units and ranges; other
 * threads can still allocate and free through their queues. */
#include "core/wipe.h"
#include "malloc/internal.h"
#include "malloc/slot.h"

enum { CONFIRM_TRIES = 16 };

typedef struct walk {
    instance *heap;
    bool alone;
    picket_fault fault;
    /* Sums over the blocks, to compare with the lists and counters. */
    size_t used_bytes;
    size_t idle_bytes;
    size_t live_slots;
    size_t room;
    size_t links; /* that ought to be on some list */
    uintptr_t queued_sum;
} walk;

static bool require(walk *state, bool holds, picket_rule rule, const void *place) {
    if (!holds) {
        state->fault = picket_bad_pointer(PICKET_CORRUPT, place);
        state->fault.rule = rule;
    }
    return holds;
}

/* Changes whenever a slot of this class becomes live. */
static uint32_t class_activity(const instance *heap, size_class class_id) {
    uint32_t sum = 0;
    atomic_thread_fence(memory_order_acquire);
    for (const thread_context *thread = LOAD(heap->threads); thread != NULL;
         thread = thread->next) {
        sum += ACQUIRE(thread->queues[class_id][QUEUE_OWN].head) + ACQUIRE(thread->resizes);
    }
    return sum;
}

/* Damage counts only if the slot was live throughout: live before and after, and not made so again
 * in between. */
static bool check_live_slot(walk *state, const slab_view *view, size_t index, uint16_t slack) {
    const uint64_t key = state->heap->canary_key;
    picket_fault seen;
    for (unsigned tries = 0;
         tries < CONFIRM_TRIES && !picket_inspect_live(key, view, index, slack, &seen); tries++) {
        const uint32_t activity = class_activity(state->heap, view->class_id);
        slack = ACQUIRE(view->states[index]);
        if (!is_live(slack) || picket_inspect_live(key, view, index, slack, &seen)) {
            break;
        }
        atomic_thread_fence(memory_order_acquire);
        if (ACQUIRE(view->states[index]) == slack &&
            class_activity(state->heap, view->class_id) == activity) {
            state->fault = seen;
            return false;
        }
    }
    return true;
}

static bool check_slots(walk *state, const slab *owned) {
    const slab_view *const view = view_of(owned);
    size_t free_count = 0;
    for (size_t index = 0; index < owned->carved_count; index++) {
        const uint16_t word = ACQUIRE(view->states[index]);
        const unsigned char *const slot = slot_at(view, index);
        if (is_live(word)) {
            state->live_slots++;
            if (!require(state, word <= view->slot_size, PICKET_RULE_STATE, slot) ||
                !check_live_slot(state, view, index, word)) {
                return false;
            }
        } else if (word == STATE_FREE) {
            free_count++;
            if (!require(state, (owned->free_stripes >> (index >> owned->stripe_shift) & 1) != 0,
                         PICKET_RULE_STATE, slot) ||
                !picket_inspect_slot(view, index, &state->fault)) {
                return false;
            }
        } else if (word != STATE_RETIRED) {
            state->queued_sum += (uintptr_t)slot;
        }
    }
    return require(state,
                   picket_is_wiped((const void *)&view->states[owned->carved_count],
                                   (size_t)(owned->slot_count - owned->carved_count) *
                                       sizeof(state_word)),
                   PICKET_RULE_STATE, view->slots) &&
           require(state, free_count == owned->free_count && free_count < owned->carved_count,
                   PICKET_RULE_COUNTERS, view->slots);
}

/* What earlier slabs used of these units, and this one does not. */
static bool check_margins(walk *state, const slab *owned) {
    const slab_view *const view = view_of(owned);
    const unsigned char *const start = unit_start(owned->segment, view->first_unit);
    const unsigned char *const uncarved = slot_at(view, owned->carved_count);
    const size_t lead = (size_t)(view->slots - start) - is_live(LOAD(view->states[0]));
    return require(state, start + owned->dirty_bytes >= uncarved, PICKET_RULE_COUNTERS, start) &&
           picket_inspect_unused(view, start, lead, &state->fault) &&
           picket_inspect_unused(view, uncarved, (size_t)(start + owned->dirty_bytes - uncarved),
                                 &state->fault);
}

static bool is_view_of(const slab_view *view, const slab *owned) {
    const slab_view *const first = view_of(owned);
    return view->first_unit == first_unit_of(owned) && view->slots == first->slots &&
           view->states == first->states && view->class_id == first->class_id &&
           view->slot_size == class_slot_size(view->class_id) &&
           view->inverse == inverse_for(view->slot_size) &&
           view->size_shift == lowest_bit(view->slot_size) &&
           view->queue_offset == own_queue_offset(view->class_id) &&
           view->slot_count == owned->slot_count;
}

static bool check_slab(walk *state, const segment *home, unsigned first) {
    const slab *const owned = &home->slabs[first];
    const unsigned char *const start = unit_start(home, first);
    const size_t bytes = (size_t)owned->unit_count * UNIT_BYTES;
    const slab_view *const view = &home->views[first];
    if (!require(state,
                 owned->segment == home && owned->unit_count > 0 &&
                     first + owned->unit_count <= home->unit_count &&
                     (bit_run(first, owned->unit_count) & home->idle_units) == 0 &&
                     view->slots > start && slot_at(view, view->slot_count) <= start + bytes &&
                     owned->carved_count <= owned->slot_count && owned->dirty_bytes <= bytes,
                 PICKET_RULE_PAGE_MAP, start)) {
        return false;
    }
    for (unsigned unit = first; unit < first + owned->unit_count; unit++) {
        if (!require(state, is_view_of(&home->views[unit], owned), PICKET_RULE_PAGE_MAP, start) ||
            !require(state, LOAD(home->views[unit].owner_id) == LOAD(owned->owner)->id,
                     PICKET_RULE_OWNER, start)) {
            return false;
        }
    }
    state->used_bytes += bytes;
    state->room += room_in(owned);
    state->links += (size_t)(room_in(owned) > 0) + (owned->unchecked_stripes != 0);
    return check_slots(state, owned) && check_margins(state, owned);
}

static bool is_filed(const run_index *index, const list_link *link, uint64_t units) {
    return is_listed(link) == (units != 0) &&
           (units == 0 || (index->lengths >> (picket_longest_run(units) - 1) & 1) != 0);
}

static bool check_segment(walk *state, const segment *home) {
    const unit_pool *const pool = &state->heap->pool;
    if (!require(state,
                 segment_of(state->heap, home->units) == home &&
                     (home->dirty_units & ~home->idle_units) == 0 &&
                     (home->unchecked_units & ~home->dirty_units) == 0 &&
                     (home->retired_units & home->idle_units) == 0 &&
                     is_filed(&pool->idle[home->pages], &home->by_idle_run, home->idle_units) &&
                     is_filed(&pool->dirty, &home->by_dirty_run, home->dirty_units) &&
                     is_listed(&home->unchecked) == (home->unchecked_units != 0),
                 PICKET_RULE_PAGE_MAP, home->units)) {
        return false;
    }
    for (unsigned unit = 0; unit < home->unit_count; unit++) {
        const uint64_t bit = bit_run(unit, 1);
        const slab_view *const view = &home->views[unit];
        const bool has_slab = ((home->idle_units | home->retired_units) & bit) == 0;
        if (!require(state, has_slab == (view->slot_count != 0), PICKET_RULE_PAGE_MAP,
                     unit_start(home, unit))) {
            return false;
        }
        if (has_slab) {
            if (!check_slab(state, home, unit)) {
                return false;
            }
            unit += home->slabs[unit].unit_count - 1U;
        } else if (((home->dirty_units | home->discarded_units) & bit) != 0) {
            state->idle_bytes += (home->dirty_units & bit) != 0 ? UNIT_BYTES : 0;
            if (!picket_inspect_unused(view, unit_start(home, unit), home->dirty_bytes[unit],
                                       &state->fault)) {
                return false;
            }
        }
    }
    return true;
}

/* Counts the links off against those that the slabs should have, which also bounds the walk. */
static bool check_set(walk *state, const thread_context *thread, size_class class_id) {
    const slab_set *const set = &thread->sets[class_id];
    size_t room = 0;
    for (unsigned list = 0; list < 2; list++) {
        for (const list_link *link = list == 0 ? set->with_room : set->unchecked; link != NULL;
             link = link->next) {
            const slab *const owned =
                list == 0 ? LIST_ITEM(link, slab, with_room) : LIST_ITEM(link, slab, unchecked);
            if (!require(state,
                         state->links-- > 0 && *link->from == link &&
                             LOAD(owned->owner) == thread && view_of(owned)->class_id == class_id &&
                             (list == 0 ? room_in(owned) : owned->unchecked_stripes) != 0,
                         PICKET_RULE_OWNER, view_of(owned)->slots)) {
                return false;
            }
            room += list == 0 ? room_in(owned) : 0;
        }
    }
    state->room -= room;
    return require(state, room == LOAD(set->room), PICKET_RULE_COUNTERS, thread);
}

static bool match_queue(walk *state, const queue *ring) {
    if (!require(state, queue_length(ring) <= ring->mask + 1U, PICKET_RULE_QUEUE, ring)) {
        return false;
    }
    for (uint32_t position = LOAD(ring->head); position != LOAD(ring->tail); position++) {
        const queue_entry entry = ring->entries[position & ring->mask];
        const bool has_word = is_current(view_at(state->heap, entry.slot), ring, entry);
        const uint16_t word = has_word ? LOAD(*entry.state) : STATE_FREE;
        if (!require(state, word == STATE_RETIRED || has_mark(word, ring->mark), PICKET_RULE_QUEUE,
                     entry.slot)) {
            return false;
        }
        state->queued_sum -= word == STATE_RETIRED ? 0 : (uintptr_t)entry.slot;
    }
    return true;
}

static bool check_thread(walk *state, const thread_context *thread) {
    state->live_slots -= LOAD(thread->taken_slots);
    for (size_class class_id = 0; class_id <= class_for_request(thread->small_limit); class_id++) {
        if (!check_set(state, thread, class_id)) {
            return false;
        }
        for (queue_kind kind = 0; kind < QUEUE_KINDS; kind++) {
            const queue *const ring = &thread->queues[class_id][kind];
            state->live_slots += queue_length(ring);
            if (queue_length(ring) > 0 &&
                ((state->alone && !match_queue(state, ring)) ||
                 !picket_inspect_queue(state->heap, ring, LOAD(ring->head), &state->fault))) {
                return false;
            }
        }
    }
    return true;
}

static bool check_ranges(walk *state, range_state listed, size_t count, size_t bytes) {
    const large_table *const table = &state->heap->large;
    for (const list_link *link = table->ranges[listed]; link != NULL; link = link->next) {
        const large_range *const range = LIST_ITEM(link, large_range, by_state);
        const mapping *const memory = &range->memory;
        if (!require(state,
                     count-- > 0 && *link->from == link && range->state == listed &&
                         picket_range_find(table, range->block) == range &&
                         range->block >= memory->start &&
                         range->used_bytes <= range->touched_bytes &&
                         range->touched_bytes <= memory->length &&
                         range->block + range->size <= memory->start + range->used_bytes,
                     PICKET_RULE_RANGE, range->block)) {
            return false;
        }
        if (listed == RANGE_LIVE && !picket_large_inspect(state->heap, range, &state->fault)) {
            return false;
        }
        bytes -= listed == RANGE_LIVE ? range->size : range->touched_bytes;
        state->used_bytes += listed == RANGE_LIVE ? range->used_bytes : 0;
    }
    return require(state, count == 0 && bytes == 0, PICKET_RULE_COUNTERS, state->heap);
}

static bool check_totals(walk *state) {
    const instance *const heap = state->heap;
    return require(state, state->links == 0 && state->room == 0, PICKET_RULE_OWNER, heap) &&
           require(state, state->idle_bytes == LOAD(heap->pool.idle_bytes), PICKET_RULE_COUNTERS,
                   heap) &&
           (!state->alone ||
            (require(state, state->queued_sum == 0, PICKET_RULE_QUEUE, heap) &&
             require(state, state->live_slots == 0 && state->used_bytes == LOAD(heap->used_bytes),
                     PICKET_RULE_COUNTERS, heap)));
}

static bool check_heap(walk *state) {
    const instance *const heap = state->heap;
    for (const segment *home = heap->pool.segments; home != NULL; home = home->next) {
        if (home->units != NULL && !check_segment(state, home)) {
            return false;
        }
    }
    for (const thread_context *thread = LOAD(heap->threads); thread != NULL;
         thread = thread->next) {
        if (!check_thread(state, thread)) {
            return false;
        }
    }
    const large_table *const table = &heap->large;
    return check_ranges(state, RANGE_LIVE, table->live_count, table->live_bytes) &&
           check_ranges(state, RANGE_KEPT, table->kept_count, LOAD(table->kept_bytes)) &&
           check_totals(state);
}

picket_status picket_instance_check(instance *heap, bool alone, picket_fault *fault) {
    walk state = {.heap = heap, .alone = alone};
    picket_instance_freeze(heap);
    const bool passed = check_heap(&state);
    picket_instance_thaw(heap);
    if (!passed && fault != NULL) {
        *fault = state.fault;
        fault->call = PICKET_CALL_CHECK;
    }
    return state.fault.kind;
}
