/* Large blocks, each on its own pages between guards. A freed range is protected and kept for a
 * while, since wiping its pages costs far less than faulting in new ones. */
#include "malloc/internal.h"
#include "malloc/slot.h"

/* Sums of sizes, alignments and fences cannot wrap below this. */
#define LARGE_MAX ((size_t)PTRDIFF_MAX - 4 * HUGE_PAGE_BYTES)

/* A program that has freed this many large blocks is taken to be filling them. */
enum { CHURN_FREES = 8 };

static size_t offset_in(const large_range *range) {
    return (size_t)(range->block - range->memory.start);
}

static size_t canary_length(const large_range *range) {
    const size_t room = range->memory.length - offset_in(range) - range->size;
    return range->memory.back_guarded ? smaller(room, CANARY_BYTES) : CANARY_BYTES;
}

static unsigned char canary_byte(const instance *heap, const large_range *range, size_t index) {
    return (unsigned char)(canary_word(heap->canary_key, (uintptr_t)range->block) >> 8 * index);
}

bool picket_large_inspect(const instance *heap, const large_range *range, picket_fault *fault) {
    for (size_t i = 0; i < canary_length(range); i++) {
        if (range->block[range->size + i] != canary_byte(heap, range, i)) {
            *fault = picket_damage(PICKET_OVERFLOW, range->block, range->size,
                                   (ptrdiff_t)(range->size + i));
            return false;
        }
    }
    if ((offset_in(range) > 0 || !range->memory.front_guarded) && range->block[-1] != 0) {
        *fault = picket_damage(PICKET_UNDERFLOW, range->block, range->size, -1);
        return false;
    }
    return true;
}

static void set_state(instance *heap, large_range *range, range_state state) {
    picket_lock(heap, &heap->large.lock);
    picket_range_set_state(heap, range, state);
    picket_unlock(heap, &heap->large.lock);
}

void picket_large_unclaim(instance *heap, large_range *range) {
    set_state(heap, range, RANGE_LIVE);
}

static void *make_live(instance *heap, large_range *range, size_t size) {
    unsigned char *const block = range->block;
    range->size = size;
    for (size_t i = 0; i < canary_length(range); i++) {
        block[size + i] = canary_byte(heap, range, i);
    }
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

static size_t pages_for(const instance *heap, size_t bytes) {
    return round_up(larger(bytes, 1), heap->config.page_size);
}

static bool protect(const instance *heap, const large_range *range, bool accessible) {
    return heap->config.pages.protect(heap->config.pages_context, range->memory.start,
                                      range->memory.length, accessible);
}

/* Zeroes a range from `from` to the end of what it used, and gives back the pages past `keep`. */
static void clear_from(const instance *heap, const large_range *range, size_t from, size_t keep) {
    size_t end = range->used_bytes;
    /* A canary may reach into the next page. */
    picket_wipe_sparse(range->memory.start + end,
                       smaller(CANARY_BYTES, range->memory.length - end));
    if (keep < end && heap->config.pages.discard(heap->config.pages_context,
                                                 range->memory.start + keep, end - keep)) {
        end = keep;
    }
    picket_wipe_sparse(range->memory.start + from, end - from);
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
        clear_from(heap, range, 0, 0);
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

static void note_freed(thread_context *thread, const void *block) {
    thread->last_freed = block;
    STORE(thread->heap->large.last_freed, block);
}

static bool was_just_freed(const thread_context *thread, const void *block) {
    return block == thread->last_freed || block == LOAD(thread->heap->large.last_freed);
}

void picket_large_free(thread_context *thread, large_range *range) {
    instance *const heap = thread->heap;
    note_freed(thread, range->block);
    heap->large.frees++;
    picket_refund(heap, range->used_bytes);
    if (!range->memory.back_guarded) {
        picket_wipe(range->memory.start + range->memory.length, CANARY_BYTES);
    }
    if (heap->config.kept_ranges > 0 && range->used_bytes <= picket_idle_limit(heap) &&
        protect(heap, range, false)) {
        set_state(heap, range, RANGE_KEPT);
        picket_large_shrink(heap, SIZE_MAX);
    } else {
        unmap_range(heap, range, false);
    }
    picket_limit_idle(thread);
}

static unsigned char *place_in(const mapping *memory, const large_request *request) {
    const uintptr_t last = (uintptr_t)memory->start + memory->length - larger(request->size, 1);
    return request->flush ? (unsigned char *)(last & ~(request->alignment - 1)) : memory->start;
}

/* Claims the kept range whose used pages are nearest to `used`, among those that are long enough.
 */
static large_range *claim_fit(thread_context *thread, const large_request *request, size_t used) {
    instance *const heap = thread->heap;
    const size_t longest = request->flush ? used : 4 * smaller(used, SIZE_MAX / 4);
    large_range *best = NULL;
    size_t best_distance = SIZE_MAX;
    picket_lock(heap, &heap->large.lock);
    for (list_link *link = heap->large.ranges[RANGE_KEPT]; link != NULL; link = link->next) {
        large_range *const range = LIST_ITEM(link, large_range, by_state);
        const size_t distance = larger(range->used_bytes, used) - smaller(range->used_bytes, used);
        if (range->memory.length >= used && range->memory.length <= longest &&
            (uintptr_t)range->memory.start % request->alignment == 0 &&
            !was_just_freed(thread, range->block) &&
            !was_just_freed(thread, place_in(&range->memory, request)) &&
            distance <= best_distance) {
            best = range;
            best_distance = distance;
        }
    }
    if (best != NULL) {
        picket_range_set_state(heap, best, RANGE_BUSY);
    }
    picket_unlock(heap, &heap->large.lock);
    return best;
}

static large_range *reuse_range(thread_context *thread, const large_request *request, size_t used) {
    large_range *const range = claim_fit(thread, request, used);
    if (range == NULL) {
        return NULL;
    }
    if (!protect(thread->heap, range, true)) {
        unmap_range(thread->heap, range, true);
        return NULL;
    }
    /* A few spare pages are cheaper to wipe than to give back. */
    clear_from(thread->heap, range, 0, pages_for(thread->heap, used + used / 4));
    return range;
}

/* Maps room for a request. Huge pages are twelve times as fast to fault in, but are resident in
 * full however little is used, so a program gets them at a block's ends only once it churns. */
static bool map_range(thread_context *thread, const large_request *request, size_t length,
                      mapping *memory) {
    instance *const heap = thread->heap;
    const bool huge = length >= HUGE_PAGE_BYTES && heap->config.pages.prefer_huge != NULL &&
                      heap->config.huge_after != SIZE_MAX;
    size_t alignment = request->alignment;
    if (huge && !request->flush && (request->growing || LOAD(heap->large.frees) >= CHURN_FREES)) {
        alignment = larger(alignment, HUGE_PAGE_BYTES);
        length = length >= 2 * HUGE_PAGE_BYTES ? round_up(length, HUGE_PAGE_BYTES) : length;
    }
    if (!picket_map(heap, memory, length, alignment, 0)) {
        return false;
    }
    /* The system likes to give back the address that it was just given. */
    for (unsigned tries = 0; tries < 2 && was_just_freed(thread, place_in(memory, request));
         tries++) {
        mapping other;
        if (picket_map(heap, &other, length, alignment, 0)) {
            picket_unmap(heap, memory);
            *memory = other;
        }
    }
    if (huge) {
        picket_prefer_huge(heap, memory);
    }
    return true;
}

/* Doubling keeps growth by small steps linear. Under a refusal it asks for no more than it needs.
 */
static bool map_with_room(thread_context *thread, const large_request *request, size_t used,
                          mapping *memory) {
    return (request->growing && used <= LARGE_MAX / 2 &&
            map_range(thread, request, 2 * used, memory)) ||
           map_range(thread, request, used, memory);
}

static large_range *new_range(thread_context *thread, const large_request *request, size_t used) {
    large_range *const range = picket_range_new(thread->heap);
    if (range != NULL && !map_with_room(thread, request, used, &range->memory)) {
        picket_range_delete(thread->heap, range);
        return NULL;
    }
    return range;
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
    large_range *range = reuse_range(thread, request, used);
    if (range == NULL && (range = new_range(thread, request, used)) == NULL) {
        picket_refund(heap, used);
        return NULL;
    }
    range->used_bytes = used;
    if (range->block != place_in(&range->memory, request)) {
        picket_range_set_block(heap, range, place_in(&range->memory, request));
    }
    return make_live(heap, range, request->size);
}

/* Moves a block's pages to a longer range, without copying them. */
static bool move_range(thread_context *thread, large_range *range, size_t size, size_t used) {
    instance *const heap = thread->heap;
    const large_request request = {.size = size, .alignment = MIN_ALIGNMENT, .growing = true};
    mapping longer;
    if (heap->config.pages.move == NULL || !map_with_room(thread, &request, used, &longer)) {
        return false;
    }
    /* Out of the table first: once the pages have moved, another thread may map their address. */
    unsigned char *const block = range->block;
    picket_range_set_block(heap, range, NULL);
    const bool moved = picket_move(heap, &range->memory, &longer);
    if (moved) {
        note_freed(thread, block);
        range->memory = longer;
        if (longer.length >= HUGE_PAGE_BYTES) {
            picket_prefer_huge(heap, &longer); /* the pages brought their old advice */
        }
    } else {
        picket_unmap(heap, &longer);
    }
    picket_range_set_block(heap, range, range->memory.start);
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
        if (used > range->memory.length && !move_range(thread, range, size, used)) {
            picket_refund(heap, more);
            return NULL;
        }
    } else {
        picket_refund(heap, range->used_bytes - used);
    }
    picket_wipe(range->block + range->size, canary_length(range));
    if (size < range->size) {
        clear_from(heap, range, size, used);
    }
    range->used_bytes = used;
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
    size_t written = canary_length(range);
    memory->front_guarded = stays_guarded(heap, memory->start - heap->config.page_size);
    memory->back_guarded = stays_guarded(heap, memory->start + memory->length);
    memory->cost = 0; /* never refunded, so that new guards do not take their place */
    memory->has_costly_guards = false;
    for (; written < canary_length(range); written++) {
        range->block[range->size + written] = canary_byte(heap, range, written);
    }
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
