/* Iteration over live blocks. The visitor may allocate, so each step rereads the records. */
#include "malloc/internal.h"

static bool visit_slab(const slab_view *view, picket_malloc_visitor *visit, void *context) {
    for (size_t index = 0; index < view->slot_count; index++) {
        const uint16_t slack = ACQUIRE(view->states[index]);
        if (is_live(slack) && !visit(slot_at(view, index), view->slot_size - slack, context)) {
            return false;
        }
    }
    return true;
}

static bool visit_slabs(const instance *heap, picket_malloc_visitor *visit, void *context) {
    for (const segment *home = heap->pool.segments; home != NULL; home = home->next) {
        for (unsigned unit = 0; unit < home->unit_count; unit++) {
            if (home->views[unit].first_unit == unit &&
                !visit_slab(&home->views[unit], visit, context)) {
                return false;
            }
        }
    }
    return true;
}

/* Before the slabs, so that whatever the visitor allocates joins the list behind this walk. */
static bool visit_ranges(const instance *heap, picket_malloc_visitor *visit, void *context) {
    for (const list_link *link = heap->large.ranges[RANGE_LIVE], *next; link != NULL; link = next) {
        next = link->next;
        const large_range *const range = LIST_ITEM(link, large_range, by_state);
        if (!visit(range->block, range->size, context)) {
            return false;
        }
    }
    return true;
}

void picket_instance_iterate(instance *heap, picket_malloc_visitor *visit, void *context) {
    picket_instance_freeze(heap);
    if (visit_ranges(heap, visit, context)) {
        visit_slabs(heap, visit, context);
    }
    picket_instance_thaw(heap);
}
