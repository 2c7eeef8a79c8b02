/* The calls of an instance in full: all that the common paths leave undone. */
#include <errno.h>
#include <string.h>

#include "malloc/internal.h"
#include "malloc/slot.h"

/* How hard an allocation tries. */
typedef enum effort {
    EFFORT_USUAL,
    EFFORT_AFTER_RELEASE, /* idle memory has gone back; even the block just freed will do */
    EFFORT_LAST,          /* that block's slab has gone back too, to serve another size */
} effort;

static void *alloc_small(thread_context *thread, size_class class_id, size_t size, effort level) {
    queue *const ring = &thread->queues[class_id][QUEUE_OWN];
    if (!picket_queue_open(thread, class_id, QUEUE_OWN)) {
        return NULL;
    }
    if ((uint16_t)LOAD(ring->head) == ring->recheck_at) {
        picket_recheck(thread, class_id);
    }
    while (!has_fault(thread)) {
        if (queue_length(ring) <= ring->lag) {
            picket_queue_refill(thread, class_id, level != EFFORT_USUAL);
            if (has_fault(thread) || queue_length(ring) == 0 ||
                (oldest_entry(ring).slot == thread->last_freed && level == EFFORT_USUAL)) {
                return NULL;
            }
        }
        const queue_entry entry = oldest_entry(ring);
        const uint16_t state = LOAD(*entry.state);
        if (has_mark(state, ring->mark)) {
            const slab_view *const view = view_at(thread->heap, entry.slot);
            const size_t index = (size_t)(entry.state - view->states);
            if ((state & STATE_UNTOUCHED) != 0 ||
                WITH_LANES(thread->lane_bytes, picket_are_slots_wiped, entry.slot,
                           ring->slot_size) ||
                picket_inspect_slot(view, index, &thread->fault)) {
                return hand_out(thread, ring, LOAD(ring->head), entry, size);
            }
            picket_retire(view, index);
        } else if (state != STATE_RETIRED) {
            /* Another thread freed the block at the same moment, and has the slot. */
            thread->fault = picket_bad_pointer(PICKET_DOUBLE_FREE, entry.slot);
        }
        picket_queue_drop(thread, ring);
    }
    return NULL;
}

static void *alloc_with_effort(thread_context *thread, const large_request *request, effort level) {
    if (!request->flush && request->size <= thread->small_limit &&
        request->alignment <= SLAB_ALIGNMENT_MAX) {
        const size_t padded = padded_for(request->size, request->alignment);
        if (class_for_request(padded) <= class_for_request(thread->small_limit)) {
            return alloc_small(thread, class_for_request(padded), request->size, level);
        }
    }
    return picket_large_alloc(thread, request);
}

static void *alloc_any(thread_context *thread, const large_request *request) {
    void *block = alloc_with_effort(thread, request, EFFORT_USUAL);
    /* The one slab that the last effort frees is of no help to a bigger request. */
    const effort most = request->size <= SEGMENT_BYTES ? EFFORT_LAST : EFFORT_AFTER_RELEASE;
    for (effort level = EFFORT_AFTER_RELEASE;
         UNLIKELY(block == NULL) && level <= most && !has_fault(thread); level++) {
        picket_release_idle(thread, level == EFFORT_LAST ? NULL : thread->last_freed);
        picket_large_give_up_guards(thread->heap);
        if (!has_fault(thread)) {
            block = alloc_with_effort(thread, request, level);
        }
    }
    return block;
}

static void *alloc_and_report(thread_context *thread, large_request request) {
    request.alignment = larger(request.alignment, MIN_ALIGNMENT);
    void *const block = alloc_any(thread, &request);
    if (UNLIKELY(block == NULL || has_fault(thread))) {
        picket_report(thread, PICKET_CALL_ALLOC);
        errno = block == NULL ? ENOMEM : errno;
    }
    return block;
}

void *picket_alloc_in_full(size_t size, thread_context *thread) {
    return alloc_and_report(thread, (large_request){.size = size});
}

void *picket_alloc_aligned_in_full(size_t alignment, size_t size, thread_context *thread) {
    return alloc_and_report(thread, (large_request){.size = size, .alignment = alignment});
}

void *picket_instance_alloc(thread_context *thread, size_t size) {
    return COMMON_PATH(thread, picket_alloc, size);
}

void *picket_instance_alloc_aligned(thread_context *thread, size_t alignment, size_t size) {
    return COMMON_PATH(thread, picket_alloc_aligned, alignment, size);
}

void *picket_instance_alloc_guarded(thread_context *thread, size_t alignment, size_t size) {
    return alloc_and_report(thread,
                            (large_request){.size = size, .alignment = alignment, .flush = true});
}

/* A caller's block that has passed the gate. A large one is claimed until it is freed or resized.
 */
typedef struct checked_block {
    unsigned char *start;
    size_t size;
    large_range *range; /* NULL for a small block */
    found_slot slot;
} checked_block;

/* Whether the address starts a slot of the slab that is, or last was, in its unit. */
static bool starts_slot(const slab_view *view, const unsigned char *address) {
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)view->slots;
    return view->slot_size != 0 && address >= view->slots && offset % view->slot_size == 0 &&
           (view->slot_count == 0 || offset / view->slot_size < view->slot_count);
}

COLD static bool pass_large_gate(thread_context *thread, checked_block *block, bool claim) {
    if (picket_large_gate(thread, block->start, &block->size, claim ? &block->range : NULL)) {
        return true;
    }
    if (thread->fault.kind == PICKET_INVALID_POINTER && block->slot.view != NULL &&
        starts_slot(block->slot.view, block->start)) {
        thread->fault.kind = PICKET_DOUBLE_FREE;
    }
    return false;
}

/* Every call that takes a pointer starts here. One that changes nothing makes no claim, so that
 * several threads may make it at once. */
HOT_INLINE bool pass_gate(thread_context *thread, const void *pointer, checked_block *block,
                          bool claim) {
    block->start = (unsigned char *)pointer;
    block->range = NULL;
    if (!find_live_slot(thread, pointer, &block->slot)) {
        return pass_large_gate(thread, block, claim);
    }
    block->size = requested_size(&block->slot);
    return LIKELY(has_clean_edges(thread, pointer, &block->slot)) ||
           picket_inspect_live(thread->canary_key, block->slot.view, block->slot.index,
                               block->slot.slack, &thread->fault);
}

static void leave_unchanged(thread_context *thread, const checked_block *block) {
    if (block->range != NULL) {
        picket_large_unclaim(thread->heap, block->range);
    }
}

static void free_checked(thread_context *thread, const checked_block *block) {
    if (block->range != NULL) {
        picket_large_free(thread, block->range);
        return;
    }
    const slab_view *const view = block->slot.view;
    const queue_kind kind = queue_kind_for(thread, view);
    queue *const ring = &thread->queues[view->class_id][kind];
    const bool has_queue = ring->entries != NULL || picket_queue_open(thread, view->class_id, kind);
    const queue_entry entry = {block->start, block->slot.state};
    thread->last_freed = block->start;
    mark_queued(entry.state, has_queue ? ring->mark : STATE_QUEUED);
    /* Not the last byte: it may hold the evidence of the next block's underflow. */
    picket_wipe_slot(block->start, view->slot_size - 1);
    if (!has_queue) {
        picket_send_home(thread, &entry);
        picket_limit_idle(thread);
        return;
    }
    if (queue_length(ring) >= ring->limit) {
        picket_queue_make_room(thread, view->class_id, kind);
    }
    queue_push(ring, entry);
}

picket_status picket_free_in_full(void *block, thread_context *thread) {
    if (block == NULL) {
        return PICKET_OK;
    }
    checked_block checked;
    if (pass_gate(thread, block, &checked, true)) {
        free_checked(thread, &checked);
    }
    return picket_report(thread, PICKET_CALL_FREE);
}

picket_status picket_instance_free(thread_context *thread, void *block) {
    return COMMON_PATH(thread, picket_free, block);
}

static picket_status free_as_claimed(thread_context *thread, void *block, bool is_aligned,
                                     size_t size) {
    if (block == NULL || !thread->heap->config.check_sizes) {
        return picket_instance_free(thread, block);
    }
    checked_block checked;
    if (pass_gate(thread, block, &checked, true)) {
        if (is_aligned && size == checked.size) {
            free_checked(thread, &checked);
        } else {
            leave_unchanged(thread, &checked);
            thread->fault = picket_bad_pointer(PICKET_WRONG_SIZE, block);
            thread->fault.size = checked.size;
        }
    }
    return picket_report(thread, PICKET_CALL_FREE);
}

picket_status picket_free_sized_in_full(void *block, size_t size, thread_context *thread) {
    return free_as_claimed(thread, block, true, size);
}

picket_status picket_instance_free_sized(thread_context *thread, void *block, size_t alignment,
                                         size_t size) {
    return is_power_of_two(alignment) && ((uintptr_t)block & (alignment - 1)) == 0
               ? COMMON_PATH(thread, picket_free_sized, block, size)
               : free_as_claimed(thread, block, false, size);
}

size_t picket_instance_size(thread_context *thread, const void *block) {
    checked_block checked;
    if (block == NULL || !pass_gate(thread, block, &checked, false)) {
        picket_report(thread, PICKET_CALL_SIZE);
        return 0;
    }
    return checked.size;
}

static bool fits_slot(const thread_context *thread, const found_slot *found, size_t size) {
    return size <= smaller(thread->small_limit, found->slot_size - SLOT_OVERHEAD) &&
           found->slot_size - size <= STATE_SLACK_MAX;
}

static void *resize(thread_context *thread, const checked_block *block, size_t size) {
    if (block->range == NULL) {
        if (keeps_class(thread, &block->slot, size)) {
            return resize_slot(thread, block->start, &block->slot, size);
        }
    } else if (size > thread->small_limit) {
        void *const resized = picket_large_resize(thread, block->range, size);
        if (resized != NULL) {
            return resized;
        }
    }
    const large_request request = {size, MIN_ALIGNMENT, .growing = size > block->size};
    void *moved = alloc_any(thread, &request);
    if (moved != NULL) {
        memcpy(moved, block->start, smaller(size, block->size));
        free_checked(thread, block);
        return moved;
    }
    /* Memory was refused, but idle memory has been released, and shrinking needs none. */
    if (!has_fault(thread)) {
        moved = block->range != NULL ? picket_large_resize(thread, block->range, size)
                : fits_slot(thread, &block->slot, size)
                    ? resize_slot(thread, block->start, &block->slot, size)
                    : NULL;
    }
    if (moved == NULL) {
        leave_unchanged(thread, block);
    }
    return moved;
}

void *picket_realloc_in_full(void *block, size_t size, thread_context *thread) {
    if (block == NULL) {
        return picket_instance_alloc(thread, size);
    }
    checked_block checked;
    void *resized = NULL;
    if (pass_gate(thread, block, &checked, true)) {
        if (size == 0) {
            free_checked(thread, &checked);
        } else {
            resized = resize(thread, &checked, size);
        }
    }
    if (UNLIKELY(has_fault(thread))) {
        picket_report(thread, PICKET_CALL_REALLOC);
    }
    if (UNLIKELY(resized == NULL) && size > 0) {
        errno = ENOMEM;
    }
    return resized;
}

void *picket_instance_realloc(thread_context *thread, void *block, size_t size) {
    return COMMON_PATH(thread, picket_realloc, block, size);
}
