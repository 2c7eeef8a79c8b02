/* Which rule the walker must name for one damaged byte in the region heap's control block. */
#include "script/heap_control.h"

#include "heap/lists.h"

#define AT(field) offsetof(picket_heap, field)

picket_rule script_heap_rule_for(const picket_heap *heap, size_t offset) {
    if (offset < AT(top)) {
        return PICKET_RULE_CONTROL;
    }
    if (offset < AT(frees)) {
        return PICKET_RULE_NONE;
    }
    if (offset < AT(latest)) {
        return PICKET_RULE_COUNTERS;
    }
    if (offset - AT(bitmap_summary) < sizeof heap->bitmap_summary) {
        return PICKET_RULE_BITMAP;
    }
    if (offset < AT(queues)) {
        return PICKET_RULE_NONE;
    }
    const size_t in_queues = offset - AT(queues);
    if (in_queues < queue_count(heap) * sizeof(held_queue)) {
        return in_queues % sizeof(held_queue) - offsetof(held_queue, newest) <
                       offsetof(held_queue, unchecked) - offsetof(held_queue, newest)
                   ? PICKET_RULE_QUARANTINE
                   : PICKET_RULE_NONE;
    }
    if (offset >= heap->setup.heads) {
        return offset < heap->setup.first ? PICKET_RULE_LINK : PICKET_RULE_NONE;
    }
    return in_queues - queue_count(heap) * sizeof(held_queue) <
                   bitmap_words(heap->setup.lists) * sizeof(uint32_t)
               ? PICKET_RULE_BITMAP
               : PICKET_RULE_NONE;
}
