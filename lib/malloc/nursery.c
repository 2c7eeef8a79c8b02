/* The nursery: a few wide classes that serve the first requests of all the narrow ones. A short
 * program uses dozens of sizes once or twice, and a page fault for each would be most of its cost.
 *
 * Only the first context has one, which leaves rechecks few more places to look. */
#include "malloc/internal.h"

/* In bytes of fresh memory that take as long: a loan costs a slow call, and the room it wastes. */
enum { CALL_COST = 64, BUDGET = 8192 };
_Static_assert(BUDGET / CALL_COST <= RECHECK_ALLOCATIONS, "loans put off one recheck at most");

size_class picket_nursery_for(size_class class_id) {
    size_class wide = 0;
    while (wide < NURSERY_CLASSES && class_slot_size(wide) < class_slot_size(class_id)) {
        wide++;
    }
    return wide < NURSERY_CLASSES ? wide : class_id;
}

size_class picket_serving_class(thread_context *thread, size_class class_id) {
    const instance *const heap = thread->heap;
    uint16_t *const cost = &thread->sets[class_id].loan_cost;
    if (thread->queues[class_id][QUEUE_OWN].entries != NULL || *cost >= BUDGET ||
        !heap->config.has_nursery || thread != heap->first_thread) {
        return class_id;
    }
    const size_class wide = picket_nursery_for(class_id);
    *cost = (uint16_t)(*cost + CALL_COST + class_slot_size(wide) - class_slot_size(class_id));
    return wide;
}
