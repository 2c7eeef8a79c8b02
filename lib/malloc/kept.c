/* Freed large ranges. They are protected and kept for a while, since wiping their pages costs far
 * less than faulting in new ones. */
#include "malloc/large.h"
#include "malloc/slot.h"

/* Moving a range's pages takes about as long as faulting in this much. */
enum { MOVE_COST_BYTES = 96 * 1024 };

/* Eight samples of a huge page, from its first bytes to its last, at no usual stride. */
enum { SAMPLE_BYTES = 4096, SAMPLE_STRIDE = 73 * SAMPLE_BYTES };

/* A program that frees this many large blocks is worth a stock of this many kept ranges. */
enum { STOCKING_FREES = 32, STOCK_RANGES = 8 };

static bool protect(const instance *heap, const large_range *range, bool accessible) {
    return heap->config.pages.protect(heap->config.pages_context, range->memory.start,
                                      range->memory.length, accessible);
}

static bool looks_blank(const unsigned char *huge_page) {
    size_t at = 0;
    while (at < HUGE_PAGE_BYTES && picket_is_wiped(huge_page + at, SAMPLE_BYTES)) {
        at += SAMPLE_STRIDE;
    }
    return at >= HUGE_PAGE_BYTES;
}

/* A huge page that looks blank may be untouched, and a wipe would make it resident. To read all of
 * it takes longer than to give it back and fault in another. */
static void wipe_pages(const instance *heap, unsigned char *start, unsigned char *end) {
    for (unsigned char *page = (unsigned char *)round_up((uintptr_t)start, HUGE_PAGE_BYTES);
         end - page >= HUGE_PAGE_BYTES; page += HUGE_PAGE_BYTES) {
        if (looks_blank(page) && picket_discard(heap, page, HUGE_PAGE_BYTES)) {
            picket_wipe_sparse(start, (size_t)(page - start));
            start = page + HUGE_PAGE_BYTES;
        }
    }
    picket_wipe_sparse(start, (size_t)(end - start));
}

void picket_clear_range(const instance *heap, large_range *range, size_t from, size_t keep) {
    if (keep < range->touched_bytes &&
        picket_discard(heap, range->memory.start + keep, range->touched_bytes - keep)) {
        range->touched_bytes = keep;
    }
    const size_t end = smaller(range->used_bytes, range->touched_bytes);
    wipe_pages(heap, range->memory.start + from, range->memory.start + end);
}

/* Unmapping fails when it would split a mapping and the process has none left. */
static void unmap_range(instance *heap, large_range *range, bool is_protected) {
    unsigned char *const block = range->block;
    picket_range_set_block(heap, range, NULL);
    if (picket_unmap(heap, &range->memory)) {
        picket_range_delete(heap, range);
        return;
    }
    if (!is_protected && !heap->config.pages.guard(heap->config.pages_context, range->memory.start,
                                                   range->memory.length)) {
        picket_clear_range(heap, range, 0, 0);
    }
    picket_range_set_block(heap, range, block);
    set_state(heap, range, RANGE_STRANDED);
}

/* Claims the oldest kept range, if they are over either limit. */
static large_range *claim_excess(instance *heap, size_t keep) {
    large_table *const table = &heap->large;
    large_range *oldest = NULL;
    picket_lock(heap, &table->lock);
    if (LOAD(table->kept_bytes) > keep || table->kept_count > heap->config.kept_ranges) {
        list_link *link = table->ranges[RANGE_KEPT];
        while (link->next != NULL) {
            link = link->next;
        }
        oldest = LIST_ITEM(link, large_range, by_state);
        picket_range_set_state(heap, oldest, RANGE_BUSY);
    }
    picket_unlock(heap, &table->lock);
    return oldest;
}

void picket_large_shrink(instance *heap, size_t keep) {
    for (large_range *range; (range = claim_excess(heap, keep)) != NULL;) {
        unmap_range(heap, range, true);
    }
}

void picket_keep(instance *heap, large_range *range) {
    if (heap->config.kept_ranges > 0 && range->touched_bytes <= picket_idle_limit(heap) &&
        protect(heap, range, false)) {
        set_state(heap, range, RANGE_KEPT);
        picket_large_shrink(heap, SIZE_MAX);
    } else {
        unmap_range(heap, range, false);
    }
}

/* A few spare pages are cheaper to wipe than to give back. */
static size_t worth_keeping(const instance *heap, size_t size, size_t used) {
    const size_t keep = huge_pages_for(pages_for(heap, used + used / 4));
    return keeps_guard_near(keep, size) ? keep : used;
}

/* Pages keep their size when they move, and small ones are slow to protect. */
static bool is_huge(size_t length) {
    return length >= HUGE_PAGE_BYTES;
}

/* Whether the range can serve where it is, with its guard near the block's end. */
static bool fits(const thread_context *thread, const large_range *range,
                 const large_request *request, size_t used) {
    const mapping *const memory = &range->memory;
    return memory->length >= used &&
           (request->flush ? memory->length == used
                           : keeps_guard_near(memory->length, request->size)) &&
           (uintptr_t)memory->start % request->alignment == 0 &&
           !was_just_freed(thread, range->block) &&
           !was_just_freed(thread, place_in(memory, request));
}

/* If each free were followed by a move, there would never be ranges to choose from, and so never
 * one that fits where it is. The caller holds the table's lock. */
static bool wants_stock(const instance *heap, size_t used) {
    const large_table *const table = &heap->large;
    return LOAD(table->frees) >= STOCKING_FREES &&
           table->kept_count < smaller(STOCK_RANGES, heap->config.kept_ranges) &&
           2 * (LOAD(table->kept_bytes) + used) <= picket_idle_limit(heap);
}

/* Claims the oldest of the ranges that would waste least, if any does better than new pages. */
static large_range *claim_best(thread_context *thread, const large_request *request, size_t used,
                               bool *in_place) {
    instance *const heap = thread->heap;
    large_range *best = NULL;
    size_t least_waste = used;
    picket_lock(heap, &heap->large.lock);
    const bool may_move = heap->config.pages.move != NULL && !request->flush &&
                          LOAD(heap->mapping_cost) < heap->config.mapping_budget / 2 &&
                          !wants_stock(heap, used);
    for (list_link *link = heap->large.ranges[RANGE_KEPT]; link != NULL; link = link->next) {
        large_range *const range = LIST_ITEM(link, large_range, by_state);
        const bool stays = fits(thread, range, request, used);
        const size_t waste = larger(range->touched_bytes, used) -
                             smaller(range->touched_bytes, used) + (stays ? 0 : MOVE_COST_BYTES);
        if ((stays ||
             (may_move && is_huge(range->memory.length) == is_huge(huge_pages_for(used)))) &&
            waste <= least_waste) {
            best = range;
            least_waste = waste;
            *in_place = stays;
        }
    }
    if (best != NULL) {
        picket_range_set_state(heap, best, RANGE_BUSY);
    }
    picket_unlock(heap, &heap->large.lock);
    return best;
}

/* At a new address, even the pages of the block that was just freed can serve. */
large_range *picket_reuse_kept(thread_context *thread, const large_request *request, size_t used) {
    instance *const heap = thread->heap;
    bool in_place = false;
    large_range *const range = claim_best(thread, request, used, &in_place);
    if (range == NULL) {
        return NULL;
    }
    if (!protect(heap, range, true)) {
        unmap_range(heap, range, true);
        return NULL;
    }
    const size_t keep = worth_keeping(heap, request->size, used);
    if (!in_place && !picket_place_anew(thread, range, request,
                                        larger(used, smaller(range->touched_bytes, keep)))) {
        unmap_range(heap, range, false);
        return NULL;
    }
    picket_clear_range(heap, range, 0, keep);
    return range;
}
