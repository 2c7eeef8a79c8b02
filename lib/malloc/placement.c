/* Addresses for large blocks: how much room they get, and whether on huge pages. */
#include "malloc/large.h"

/* A program that has freed this many large blocks is taken to be filling them. One that has no more
 * than a few can waste little. */
enum { CHURN_FREES = 8, FEW_BLOCKS = 8 };

static bool is_huge(const instance *heap, size_t length) {
    return length >= HUGE_PAGE_BYTES && heap->config.pages.prefer_huge != NULL &&
           heap->config.huge_after != SIZE_MAX;
}

/* Rounds up, or else down, as far as the block's size and the reach of its guard allow. */
static size_t in_huge_pages(const instance *heap, const large_request *request, size_t length) {
    const size_t down = length / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    return keeps_guard_near(huge_pages_for(length), request->size) ? huge_pages_for(length)
           : down >= pages_for(heap, request->size)                ? down
                                                                   : length;
}

/* Huge pages are twelve times as fast to fault in, but are resident in full however little is used,
 * so a block's ends get them only if it is one of the first, or once the program churns. */
static bool map_range(thread_context *thread, const large_request *request, size_t length,
                      mapping *memory) {
    instance *const heap = thread->heap;
    size_t alignment = request->alignment;
    if (is_huge(heap, huge_pages_for(length)) && !request->flush &&
        (request->growing || LOAD(heap->large.frees) >= CHURN_FREES ||
         heap->large.placed++ < FEW_BLOCKS)) {
        alignment = larger(alignment, HUGE_PAGE_BYTES);
        length = in_huge_pages(heap, request, length);
    }
    if (!picket_map(heap, memory, length, alignment, 0)) {
        return false;
    }
    /* The system likes to give back the address that it was just given. Two may be barred, so each
     * stays mapped until the end, or the tries could go back and forth between them. */
    mapping barred[2];
    size_t count = 0;
    for (unsigned tries = 0; tries < 2 && was_just_freed(thread, place_in(memory, request));
         tries++) {
        barred[count] = *memory;
        count += picket_map(heap, memory, length, alignment, 0);
    }
    while (count > 0) {
        picket_unmap(heap, &barred[--count]);
    }
    return true;
}

/* Room in proportion keeps growth by small steps linear. It stops short of double, so that the
 * block can also shrink a little in place. After a refusal, it asks only for what it needs. */
static bool map_with_room(thread_context *thread, const large_request *request, size_t length,
                          mapping *memory) {
    const size_t roomy =
        (2 * request->size - request->size / 8) & ~(thread->heap->config.page_size - 1);
    return (request->growing && request->size <= LARGE_MAX / 2 && roomy > length &&
            map_range(thread, request, roomy, memory)) ||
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
