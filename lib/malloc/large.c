/* Large blocks, each on its own pages between guards. */
#include "malloc/large.h"

#include <string.h>

#include "core/canary.h"
#include "core/wipe.h"

static size_t offset_in(const large_range *range) {
    return (size_t)(range->block - range->memory.start);
}

static size_t canary_length(const large_range *range) {
    const size_t room = range->memory.length - offset_in(range) - range->size;
    return range->memory.back_guarded ? smaller(room, CANARY_BYTES) : CANARY_BYTES;
}

/* From its byte `first` on. */
static void write_canary(const instance *heap, const large_range *range, size_t first) {
    const uint64_t canary = canary_word(heap->canary_key, (uintptr_t)range->block);
    memcpy(range->block + range->size + first, (const unsigned char *)&canary + first,
           canary_length(range) - first);
}

/* It may reach past the used pages, where nothing else would wipe it. */
static void wipe_canary(const large_range *range) {
    picket_wipe(range->block + range->size, canary_length(range));
}

bool picket_large_inspect(const instance *heap, const large_range *range, picket_fault *fault) {
    const uint64_t canary = canary_word(heap->canary_key, (uintptr_t)range->block);
    uint64_t found = canary;
    memcpy(&found, range->block + range->size, canary_length(range));
    if (found != canary) {
        *fault = picket_damage(PICKET_OVERFLOW, range->block, range->size,
                               (ptrdiff_t)(range->size + lowest_bit(found ^ canary) / 8));
        return false;
    }
    if ((offset_in(range) > 0 || !range->memory.front_guarded) && range->block[-1] != 0) {
        *fault = picket_damage(PICKET_UNDERFLOW, range->block, range->size, -1);
        return false;
    }
    return true;
}

void picket_large_unclaim(instance *heap, large_range *range) {
    set_state(heap, range, RANGE_LIVE);
}

static void *make_live(instance *heap, large_range *range, size_t size) {
    range->used_bytes = pages_for(heap, size);
    if (range->used_bytes > range->touched_bytes) {
        range->touched_bytes = smaller(huge_pages_for(range->used_bytes), range->memory.length);
        picket_limit_kept(heap);
    }
    unsigned char *const block = range->block;
    range->size = size;
    write_canary(heap, range, 0);
    picket_large_unclaim(heap, range);
    return block;
}

bool picket_large_gate(thread_context *thread, const void *block, size_t *size,
                       large_range **claimed) {
    instance *const heap = thread->heap;
    picket_lock(heap, &heap->large.lock);
    large_range *const range = picket_range_find(&heap->large, block);
    bool passed = false;
    if (range == NULL || range->state != RANGE_LIVE) {
        const bool freed = range != NULL || picket_range_was_unmapped(&heap->large, block);
        thread->fault =
            picket_bad_pointer(freed ? PICKET_DOUBLE_FREE : PICKET_INVALID_POINTER, block);
    } else if (picket_large_inspect(heap, range, &thread->fault)) {
        passed = true;
        *size = range->size;
        if (claimed != NULL) {
            *claimed = range;
            picket_range_set_state(heap, range, RANGE_BUSY);
        }
    }
    picket_unlock(heap, &heap->large.lock);
    return passed;
}

large_range *picket_large_claim(thread_context *thread, const void *block) {
    size_t size;
    large_range *range = NULL;
    picket_large_gate(thread, block, &size, &range);
    return range;
}

void picket_large_free(thread_context *thread, large_range *range) {
    instance *const heap = thread->heap;
    note_freed(thread, range->block);
    heap->large.frees++;
    picket_refund(heap, range->used_bytes);
    wipe_canary(range);
    picket_keep(heap, range);
    picket_limit_idle(thread);
}

void *picket_large_alloc(thread_context *thread, const large_request *request) {
    instance *const heap = thread->heap;
    if (request->size > LARGE_MAX || request->alignment > LARGE_MAX) {
        return NULL;
    }
    const size_t used = pages_for(heap, request->size);
    if (!picket_charge(heap, used)) {
        return NULL;
    }
    large_range *range = picket_reuse_kept(thread, request, used);
    if (range == NULL && (range = picket_place_new(thread, request, used)) == NULL) {
        picket_refund(heap, used);
        return NULL;
    }
    if (range->block != place_in(&range->memory, request)) {
        picket_range_set_block(heap, range, place_in(&range->memory, request));
    }
    return make_live(heap, range, request->size);
}

static bool move_block(thread_context *thread, large_range *range, size_t size, bool growing) {
    const large_request request = {size, MIN_ALIGNMENT, .growing = growing};
    const void *const block = range->block;
    /* One that shrinks keeps some room too, or it would move each time that it changed direction.
     */
    const size_t length = pages_for(thread->heap, size) +
                          (growing ? 0 : size / 8 & ~(thread->heap->config.page_size - 1));
    const bool moved = picket_place_anew(thread, range, &request, length);
    if (moved) {
        note_freed(thread, block);
    }
    return moved;
}

void *picket_large_resize(thread_context *thread, large_range *range, size_t size) {
    instance *const heap = thread->heap;
    if (size > LARGE_MAX || offset_in(range) > 0) {
        return NULL;
    }
    const size_t used = pages_for(heap, size);
    if (used > range->used_bytes) {
        const size_t more = used - range->used_bytes;
        if (!picket_charge(heap, more)) {
            return NULL;
        }
        if (used > range->memory.length && !move_block(thread, range, size, true)) {
            picket_refund(heap, more);
            return NULL;
        }
    } else if (used < range->used_bytes) {
        picket_refund(heap, range->used_bytes - used);
    }
    wipe_canary(range);
    if (size < range->size) {
        picket_clear_range(heap, range, size, used);
        /* Brings the guard near again, if the system will. */
        if (!keeps_guard_near(range->memory.length, size) && used < range->memory.length) {
            move_block(thread, range, size, false);
        }
    }
    return make_live(heap, range, size);
}

static bool can_map(const instance *heap) {
    const instance_config *const config = &heap->config;
    void *const page =
        config->pages.map(config->pages_context, config->page_size, config->page_size, 0);
    if (page != NULL) {
        config->pages.unmap(config->pages_context, page, config->page_size);
    }
    return page != NULL;
}

static bool stays_guarded(const instance *heap, unsigned char *fence) {
    return !heap->config.pages.protect(heap->config.pages_context, fence, heap->config.page_size,
                                       true);
}

/* Checked bytes take the guards' place. */
static void drop_guards(const instance *heap, large_range *range) {
    mapping *const memory = &range->memory;
    const size_t written = canary_length(range);
    memory->front_guarded = stays_guarded(heap, memory->start - heap->config.page_size);
    memory->back_guarded = stays_guarded(heap, memory->start + memory->length);
    memory->cost = 0; /* never refunded, so that new guards do not take their place */
    memory->has_costly_guards = false;
    write_canary(heap, range, written);
}

void picket_large_give_up_guards(instance *heap) {
    if (LOAD(heap->mapping_cost) == 0 || can_map(heap)) {
        return;
    }
    bool helps = false;
    picket_lock(heap, &heap->large.lock);
    for (list_link *link = heap->large.ranges[RANGE_LIVE]; link != NULL; link = link->next) {
        large_range *const range = LIST_ITEM(link, large_range, by_state);
        if (range->memory.has_costly_guards) {
            drop_guards(heap, range);
            helps = helps || can_map(heap);
            if (!helps) { /* so memory is what ran out */
                break;
            }
        }
    }
    picket_unlock(heap, &heap->large.lock);
    if (helps) {
        STORE(heap->mapping_cost, heap->config.mapping_budget);
    }
}
