/* Addresses for large blocks: how much room they get, and whether on huge pages. */
#include "malloc/large.h"

/* A program that has freed this many large blocks is taken to be filling them. */
enum { CHURN_FREES = 8 };

static bool is_huge(const instance *heap, size_t length) {
    return length >= HUGE_PAGE_BYTES && heap->config.pages.prefer_huge != NULL &&
           heap->config.huge_after != SIZE_MAX;
}

/* Huge pages are twelve times as fast to fault in, but are resident in full however little is used,
 * so a program gets them at a block's ends only once it churns. */
static bool map_range(thread_context *thread, const large_request *request, size_t length,
                      mapping *memory) {
    instance *const heap = thread->heap;
    size_t alignment = request->alignment;
    if (is_huge(heap, huge_pages_for(length)) && !request->flush &&
        (request->growing || LOAD(heap->large.frees) >= CHURN_FREES)) {
        alignment = larger(alignment, HUGE_PAGE_BYTES);
        length = huge_pages_for(length);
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
    return true;
}

/* Doubling keeps growth by small steps linear. After a refusal, it asks only for what it needs. */
static bool map_with_room(thread_context *thread, const large_request *request, size_t length,
                          mapping *memory) {
    const size_t doubled = (2 * request->size) & ~(thread->heap->config.page_size - 1);
    return (request->growing && request->size <= LARGE_MAX / 2 && doubled > length &&
            map_range(thread, request, doubled, memory)) ||
           map_range(thread, request, length, memory);
}

static void advise(instance *heap, const mapping *memory) {
    if (is_huge(heap, memory->length)) {
        picket_prefer_huge(heap, memory);
    }
}

large_range *picket_place_new(thread_context *thread, const large_request *request, size_t length) {
    large_range *const range = picket_range_new(thread->heap);
    if (range == NULL) {
        return NULL;
    }
    if (!map_with_room(thread, request, length, &range->memory)) {
        picket_range_delete(thread->heap, range);
        return NULL;
    }
    advise(thread->heap, &range->memory);
    return range;
}

bool picket_place_anew(thread_context *thread, large_range *range, const large_request *request,
                       size_t length) {
    instance *const heap = thread->heap;
    mapping other;
    if (heap->config.pages.move == NULL || !map_with_room(thread, request, length, &other)) {
        return false;
    }
    /* Out of the table first: once the pages have moved, another thread may map their address. */
    unsigned char *const block = range->block;
    picket_range_set_block(heap, range, NULL);
    const bool moved = picket_move(heap, &range->memory, &other);
    if (moved) {
        range->memory = other;
        range->used_bytes = smaller(range->used_bytes, other.length);
        range->touched_bytes = smaller(range->touched_bytes, other.length);
        advise(heap, &other); /* only now, since the pages bring their old advice */
    } else {
        picket_unmap(heap, &other);
    }
    picket_range_set_block(heap, range, moved ? other.start : block);
    return moved;
}
