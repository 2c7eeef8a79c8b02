/* No write of a script reaches the process allocator's records, so its walker would never meet a
 * bad one. Here one record is falsified, the walker must name its rule, and it is put back. */
#include <string.h>

#include "malloc/internal.h"
#include "script/malloc_state.h"
#include "script/mix.h"

typedef struct lie {
    const char *name;
    void *field;
    size_t size;
    uint64_t value;
    picket_rule rule;
} lie;

/* Each lie that is offered has the same chance to be the one that is kept. */
typedef struct lottery {
    uint64_t random;
    size_t offered;
    lie kept;
} lottery;

static void offer(lottery *draw, lie candidate) {
    if (memcmp(candidate.field, &candidate.value, candidate.size) != 0 &&
        script_mix(draw->random++) % ++draw->offered == 0) {
        draw->kept = candidate;
    }
}

#define LIE(field, value, rule)                                                                    \
    ((lie){#field, (void *)&(field), sizeof(__typeof__(field)), (uint64_t)(value),                 \
           PICKET_RULE_##rule})
#define OFFER(field, value, rule) offer(draw, LIE(field, value, rule))

static void offer_about_view(lottery *draw, slab_view *view) {
    OFFER(view->first_unit, view->first_unit + 1, PAGE_MAP);
    OFFER(view->class_id, view->class_id ^ 1, PAGE_MAP);
    OFFER(view->inverse, view->inverse - 1, PAGE_MAP);
    OFFER(view->size_shift, view->size_shift + 1, PAGE_MAP);
    OFFER(view->queue_offset, view->queue_offset + sizeof(queue), PAGE_MAP);
    OFFER(view->slot_count, view->slot_count - 1, PAGE_MAP);
    OFFER(view->slot_count, 0, PAGE_MAP);
    OFFER(view->slots, (uintptr_t)view->slots / UNIT_BYTES * UNIT_BYTES, PAGE_MAP);
    OFFER(view->owner_id, view->owner_id + 1, OWNER);
}

static void offer_about_slab(lottery *draw, slab *owned, size_t live_index) {
    const slab_view *const view = view_of(owned);
    OFFER(view->states[live_index], STATE_QUEUED, QUEUE);
    if (view->slot_size < STATE_SLACK_MAX) {
        OFFER(view->states[live_index], view->slot_size + 1, STATE);
    }
    if (owned->carved_count < owned->slot_count) {
        OFFER(view->states[owned->slot_count - 1], STATE_RETIRED, STATE);
    }
    if (owned->free_count > 0) {
        OFFER(owned->free_stripes, 0, STATE);
    }
    OFFER(owned->free_count, owned->free_count + 1, COUNTERS);
    OFFER(owned->dirty_bytes, 0, COUNTERS);
    OFFER(owned->dirty_bytes, owned->unit_count * UNIT_BYTES + 1, PAGE_MAP);
    OFFER(owned->carved_count, owned->slot_count + 1, PAGE_MAP);
    OFFER(owned->unit_count, owned->unit_count - 1, PAGE_MAP);
    OFFER(owned->unit_count, SEGMENT_UNITS + 1, PAGE_MAP);
    OFFER(owned->segment, 0, PAGE_MAP);
    OFFER(owned->unchecked_stripes, owned->unchecked_stripes == 0, OWNER);
}

static void offer_about_segment(lottery *draw, segment *home, uint64_t used_unit) {
    OFFER(home->window, home->window + 1, PAGE_MAP);
    OFFER(home->idle_units, home->idle_units | used_unit, PAGE_MAP);
    OFFER(home->dirty_units, home->dirty_units | used_unit, PAGE_MAP);
    OFFER(home->unchecked_units, home->unchecked_units | used_unit, PAGE_MAP);
    OFFER(home->retired_units, used_unit, PAGE_MAP);
    OFFER(home->retired_units, home->idle_units, PAGE_MAP);
    OFFER(home->by_idle_run.from, 0, PAGE_MAP);
    OFFER(home->by_dirty_run.from, 0, PAGE_MAP);
    OFFER(home->unchecked.from, 0, PAGE_MAP);
}

static void offer_about_owner(lottery *draw, thread_context *owner, size_class class_id) {
    slab_set *const set = &owner->sets[class_id];
    OFFER(owner->taken_slots, owner->taken_slots + 1, COUNTERS);
    OFFER(set->room, set->room + 1, COUNTERS);
    OFFER(set->with_room, 0, COUNTERS);
    OFFER(set->unchecked, 0, OWNER);
    queue *const ring = &owner->queues[class_id][QUEUE_OWN];
    if (queue_length(ring) > 0) {
        queue_entry *const entry = &ring->entries[ring->head & ring->mask];
        OFFER(entry->slot, (uintptr_t)entry->slot + 1, QUEUE);
        OFFER(ring->mark, ring->mark ^ 1, QUEUE);
        OFFER(ring->slot_size, ring->slot_size + MIN_ALIGNMENT, QUEUE);
        OFFER(ring->tail, ring->head + ring->mask + 2, QUEUE);
    }
}

static void offer_about_range(lottery *draw, large_range *range) {
    OFFER(range->state, RANGE_KEPT, RANGE);
    OFFER(range->memory.start, (uintptr_t)range->block + 1, RANGE);
    OFFER(range->size, range->used_bytes + 1, RANGE);
    OFFER(range->used_bytes, range->touched_bytes + 1, RANGE);
    OFFER(range->touched_bytes, range->memory.length + 1, RANGE);
}

static void offer_about_block(lottery *draw, instance *heap, const unsigned char *block) {
    large_range *const range = picket_range_find(&heap->large, block);
    if (range != NULL) {
        offer_about_range(draw, range);
        return;
    }
    segment *const home = segment_of(heap, block);
    slab_view *const view = &home->views[unit_of(block)];
    slab *const owned = &home->slabs[view->first_unit];
    offer_about_view(draw, view);
    offer_about_slab(draw, owned, (size_t)(block - view->slots) / view->slot_size);
    offer_about_segment(draw, home, bit_run(view->first_unit, 1));
    if (home->idle_units != 0) {
        OFFER(heap->pool.idle[home->pages].lengths, 0, PAGE_MAP);
    }
    offer_about_owner(draw, owned->owner, view->class_id);
}

static void offer_about_totals(lottery *draw, instance *heap) {
    OFFER(heap->pool.idle_bytes, heap->pool.idle_bytes + 1, COUNTERS);
    OFFER(heap->large.live_count, heap->large.live_count + 1, COUNTERS);
    OFFER(heap->large.live_bytes, heap->large.live_bytes + 1, COUNTERS);
    OFFER(heap->large.kept_count, heap->large.kept_count + 1, COUNTERS);
    OFFER(heap->large.kept_bytes, heap->large.kept_bytes + 1, COUNTERS);
}

void script_malloc_falsify_record(script_run *run) {
    instance *const heap = ((const malloc_state *)run->state)->heap;
    lottery draw = {.random = script_mix(run->totals.steps + run->blocks.live_bytes),
                    .offered = 1,
                    .kept = LIE(heap->used_bytes, heap->used_bytes + 1, COUNTERS)};
    offer_about_totals(&draw, heap);
    for (const model_block *block = run->blocks.first; block != NULL; block = block->next) {
        if (block->live) {
            offer_about_block(&draw, heap, (const unsigned char *)block->address);
        }
    }
    const lie *const told = &draw.kept;
    uint64_t truth = 0;
    picket_fault fault = {0};
    memcpy(&truth, told->field, told->size);
    memcpy(told->field, &told->value, told->size);
    const picket_status status = picket_instance_check(heap, true, &fault);
    memcpy(told->field, &truth, told->size);
    if (status != PICKET_CORRUPT || fault.rule != told->rule) {
        run_fail(run, status == PICKET_OK ? SCRIPT_RULE_MISSED : SCRIPT_RULE_DIAGNOSIS, 0, 0,
                 "the walker names the rule that a false record breaks",
                 "for %s it named '%s', not '%s'", told->name, picket_rule_name(fault.rule),
                 picket_rule_name(told->rule));
    }
}
