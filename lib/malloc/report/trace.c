/* The calls of an instance, with a history and with guarded blocks. Misuse goes on to the engine,
 * which diagnoses it as ever. */
#include <string.h>

#include "malloc/internal.h"
#include "malloc/libc/process.h"
#include "malloc/report/parts.h"
#include "malloc/report/report.h"
#include "malloc/slot.h"

/* Of the mapping budget, for the guards that the heap needs anyway. */
enum { SPARE_MAPPINGS = 2048 };

void picket_trace_start(instance *heap) {
    picket_history_start(heap);
    picket_trap_start(heap->config.page_size);
}

static bool is_small(const thread_context *thread, const void *block) {
    found_slot slot;
    return find_live_slot(thread, block, &slot);
}

/* A block on its own pages always is: without a record, a hit on its guard could not be named. */
static bool is_recorded(const thread_context *thread, const void *block) {
    return block != NULL && (picket_options.stacks || !is_small(thread, block));
}

/* At random, or a program's loop could keep one of its sites from ever being chosen. */
static bool should_guard(thread_context *thread) {
    const instance *const heap = thread->heap;
    if (picket_options.guard == 0) {
        return false;
    }
    const uint64_t stream = mix_bits(thread->canary_key + thread->id);
    return mix_bits(stream + thread->guard_draws++) % picket_options.guard == 0 &&
           LOAD(heap->mapping_cost) + SPARE_MAPPINGS < heap->config.mapping_budget;
}

static void *try_guarded(thread_context *thread, size_t alignment, size_t size) {
    const large_request request = {size, larger(alignment, MIN_ALIGNMENT),
                                   .flush = !picket_options.guard_front};
    return should_guard(thread) ? picket_large_alloc(thread, &request) : NULL;
}

static bool make_room(thread_context *thread, picket_call call) {
    const bool released = picket_release_held(thread);
    return picket_report(thread, call) == PICKET_OK && released;
}

static void *alloc_block(thread_context *thread, size_t alignment, size_t size) {
    void *block = try_guarded(thread, alignment, size);
    while (block == NULL) {
        block = alignment <= MIN_ALIGNMENT ? picket_instance_alloc(thread, size)
                                           : picket_instance_alloc_aligned(thread, alignment, size);
        if (block == NULL && !make_room(thread, PICKET_CALL_ALLOC)) {
            break;
        }
    }
    return block;
}

void *picket_traced_alloc(thread_context *thread, size_t alignment, size_t size) {
    void *const block = alloc_block(thread, alignment, size);
    if (is_recorded(thread, block)) {
        picket_history_allocated(block, size, picket_history_event(thread));
    }
    return block;
}

/* Claims a block that is to be held once freed: an intact one on its own pages. */
static large_range *claim_for_holding(thread_context *thread, const void *block) {
    if (picket_options.guard == 0 || is_small(thread, block)) {
        return NULL;
    }
    large_range *const range = picket_large_claim(thread, block);
    thread->fault.kind = PICKET_OK;
    return range;
}

/* The record comes first: another thread may touch the block as soon as it is protected. */
static picket_status hold(thread_context *thread, large_range *range, event freed,
                          picket_call call) {
    picket_history_freed(range->block, picket_history_now(), freed);
    picket_hold(thread, range);
    return picket_report(thread, call);
}

typedef struct size_claim {
    size_t alignment;
    size_t size;
} size_claim;

static bool is_true_of(const size_claim *claim, const large_range *range) {
    return claim->size == range->size && is_power_of_two(claim->alignment) &&
           (uintptr_t)range->block % claim->alignment == 0;
}

static picket_status free_block(thread_context *thread, void *block, const size_claim *claim) {
    if (block == NULL) {
        return PICKET_OK;
    }
    const bool recorded = is_recorded(thread, block);
    const event freed = recorded ? picket_history_event(thread) : (event){0};
    large_range *const range = claim_for_holding(thread, block);
    if (range != NULL) {
        if (claim == NULL || !thread->heap->config.check_sizes || is_true_of(claim, range)) {
            return hold(thread, range, freed, PICKET_CALL_FREE);
        }
        picket_large_unclaim(thread->heap, range);
    }
    const moment before = recorded ? picket_history_now() : 0;
    const picket_status status =
        claim != NULL ? picket_instance_free_sized(thread, block, claim->alignment, claim->size)
                      : picket_instance_free(thread, block);
    /* A write after free concerns another block, and does not stop this one's end. */
    if (recorded && (status == PICKET_OK || status == PICKET_WRITE_AFTER_FREE)) {
        picket_history_freed(block, before, freed);
    }
    return status;
}

picket_status picket_traced_free(thread_context *thread, void *block) {
    return free_block(thread, block, NULL);
}

picket_status picket_traced_free_sized(thread_context *thread, void *block, size_t alignment,
                                       size_t size) {
    return free_block(thread, block, &(size_claim){alignment, size});
}

/* Copying a large block at each small step would take quadratic time. */
static bool is_small_step(size_t from, size_t to) {
    return from > SMALL_LIMIT_MAX && larger(from, to) - smaller(from, to) < from / 8;
}

/* Moves a block that has its own pages, so that stale pointers to it meet protected ones. */
static void *move_and_hold(thread_context *thread, large_range *range, size_t size) {
    void *const moved = size > 0 ? alloc_block(thread, MIN_ALIGNMENT, size) : NULL;
    if (moved == NULL && size > 0) {
        return NULL;
    }
    const event now = picket_history_event(thread);
    if (moved != NULL) {
        memcpy(moved, range->block, smaller(size, range->size));
    }
    if (is_recorded(thread, moved)) {
        picket_history_allocated(moved, size, now);
    }
    hold(thread, range, now, PICKET_CALL_REALLOC);
    return moved;
}

static void *resize_in_engine(thread_context *thread, void *block, size_t size) {
    const bool was_recorded = is_recorded(thread, block);
    const moment before = was_recorded ? picket_history_now() : 0;
    void *resized = picket_instance_realloc(thread, block, size);
    if (resized == NULL && size > 0) {
        return NULL;
    }
    void *const guarded = resized != NULL && is_small(thread, resized)
                              ? try_guarded(thread, MIN_ALIGNMENT, size)
                              : NULL;
    if (guarded != NULL) {
        memcpy(guarded, resized, size);
        picket_instance_free(thread, resized);
        resized = guarded;
    }
    if (was_recorded || is_recorded(thread, resized)) {
        const event now = picket_history_event(thread);
        picket_history_freed(block, before, now);
        if (is_recorded(thread, resized)) {
            picket_history_allocated(resized, size, now);
        }
    }
    return resized;
}

void *picket_traced_realloc(thread_context *thread, void *block, size_t size) {
    if (block == NULL) {
        return picket_traced_alloc(thread, MIN_ALIGNMENT, size);
    }
    large_range *const range = claim_for_holding(thread, block);
    if (range != NULL) {
        if (!is_small_step(range->size, size)) {
            void *const moved = move_and_hold(thread, range, size);
            if (moved != NULL || size == 0) {
                return moved;
            }
        }
        picket_large_unclaim(thread->heap, range);
    }
    return resize_in_engine(thread, block, size);
}
