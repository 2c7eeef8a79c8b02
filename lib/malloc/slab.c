/* Slabs: making them, taking and giving their slots, and passing them between contexts. */
#include "malloc/internal.h"
#include "malloc/slot.h"

enum {
    STRIPE_SHIFT_MIN = 3,
    DONORS_TRIED = 4,
    DONOR_SURPLUS_BYTES = 2 * UNIT_BYTES,
    /* Smaller slots are checked even when fresh, which costs less than to tell them apart. */
    UNTOUCHED_SLOT_MIN = 1024,
};

static slab_set *set_of(const slab *owned) {
    return &LOAD(owned->owner)->sets[view_of(owned)->class_id];
}

static void add_room(slab_set *set, size_t slots) {
    STORE(set->room, LOAD(set->room) + slots);
}

static void relist(slab_set *set, slab *owned) {
    list_set_member(&set->with_room, &owned->with_room, room_in(owned) > 0);
    list_set_member(&set->unchecked, &owned->unchecked, owned->unchecked_stripes != 0);
}

static void disown(slab *owned) {
    add_room(set_of(owned), 0 - room_in(owned));
    list_remove(&owned->with_room);
    list_remove(&owned->unchecked);
}

static void own(thread_context *thread, slab *owned) {
    for (unsigned unit = 0; unit < owned->unit_count; unit++) {
        STORE(owned->segment->views[first_unit_of(owned) + unit].owner_id, thread->id);
    }
    RELEASE(owned->owner, thread);
    add_room(set_of(owned), room_in(owned));
    relist(set_of(owned), owned);
}

static slab *make_slab(thread_context *thread, size_class class_id) {
    const uint32_t slot_size = class_slot_size(class_id);
    /* The lead gives the first slot a byte before it, and every slot its natural alignment. */
    const size_t lead = smaller(slot_size & (0 - slot_size), SLAB_ALIGNMENT_MAX);
    size_t bytes = UNIT_BYTES;
    while ((bytes - lead) % slot_size + lead > bytes / 8) {
        bytes += UNIT_BYTES;
    }
    const size_t count = smaller((bytes - lead) / slot_size, thread->heap->config.slab_slots);
    const unsigned units = (unsigned)(round_up(lead + count * slot_size, UNIT_BYTES) / UNIT_BYTES);
    slab *const made = picket_units_take(thread->heap, units, count, &thread->fault);
    if (made == NULL) {
        return NULL;
    }
    made->slot_count = (uint16_t)count;
    made->stripe_shift = STRIPE_SHIFT_MIN;
    while ((count - 1) >> made->stripe_shift >= 64) {
        made->stripe_shift++;
    }
    const unsigned first = first_unit_of(made);
    const slab_view view = {
        .slots = unit_start(made->segment, first) + lead,
        .states = view_of(made)->states,
        .span = (uint32_t)count * slot_size,
        .reciprocal = UINT32_MAX / slot_size + 1,
        .slot_size = slot_size,
        .class_id = (uint8_t)class_id,
        .first_unit = (uint8_t)first,
    };
    for (unsigned unit = first; unit < first + units; unit++) {
        made->segment->views[unit] = view;
    }
    own(thread, made);
    return made;
}

/* Takes a slab from a context that has ended or has room to spare. Slabs that two running threads
 * pass to and fro would have them fight over cache lines. */
static slab *adopt_slab(thread_context *thread, size_class class_id, size_t tries, size_t surplus) {
    instance *const heap = thread->heap;
    thread_context **const cursor = &thread->sets[class_id].donor;
    thread_context *const start = *cursor != NULL ? *cursor : thread;
    for (*cursor = start; tries > 0; tries--) {
        thread_context *const donor = *cursor;
        const size_t spare = LOAD(donor->sets[class_id].room) * class_slot_size(class_id);
        if (donor != thread && spare > (LOAD(donor->attached) ? surplus : 0) &&
            picket_try_lock(heap, &donor->lock)) {
            list_link *const link = donor->sets[class_id].with_room;
            slab *const adopted = link != NULL ? LIST_ITEM(link, slab, with_room) : NULL;
            if (adopted != NULL) {
                disown(adopted);
                own(thread, adopted);
            }
            picket_unlock(heap, &donor->lock);
            if (adopted != NULL) {
                return adopted;
            }
        }
        *cursor = thread_after(heap, donor);
        if (*cursor == start) {
            break;
        }
    }
    return NULL;
}

static slab *slab_with_room(thread_context *thread, size_class class_id, bool urgent) {
    list_link *const link = thread->sets[class_id].with_room;
    if (link != NULL) {
        return LIST_ITEM(link, slab, with_room);
    }
    slab *const adopted = urgent ? adopt_slab(thread, class_id, SIZE_MAX, 0)
                                 : adopt_slab(thread, class_id, DONORS_TRIED, DONOR_SURPLUS_BYTES);
    return adopted != NULL ? adopted : make_slab(thread, class_id);
}

static size_t stripe_end(const slab *owned, unsigned stripe) {
    return smaller((size_t)(stripe + 1) << owned->stripe_shift, owned->carved_count);
}

/* In address order, which keeps the blocks of a burst together. */
static size_t take_freed(slab *owned, uint16_t mark, queue_entry *taken, size_t wanted) {
    const slab_view *const view = view_of(owned);
    state_word *const states = view->states;
    const size_t slot_size = view->slot_size;
    size_t count = 0;
    while (count < wanted && owned->free_stripes != 0) {
        const unsigned stripe = lowest_bit(owned->free_stripes);
        const size_t end = stripe_end(owned, stripe);
        size_t index = (size_t)stripe << owned->stripe_shift;
        /* Without a branch on each state, since which are free is anyone's guess. */
        for (unsigned char *slot = slot_at(view, index); index < end && count < wanted;
             index++, slot += slot_size) {
            taken[count] = (queue_entry){slot, &states[index]};
            count += LOAD(states[index]) == STATE_FREE;
        }
        if (index == end) {
            owned->free_stripes &= owned->free_stripes - 1;
        }
    }
    for (size_t i = 0; i < count; i++) {
        STORE(*taken[i].state, mark);
    }
    owned->free_count = (uint16_t)(owned->free_count - count);
    if (owned->free_count == 0) {
        owned->free_stripes = 0;
    }
    owned->unchecked_stripes &= owned->free_stripes;
    return count;
}

static size_t carve(thread_context *thread, slab *owned, uint16_t mark, queue_entry *taken,
                    size_t wanted) {
    const slab_view *const view = view_of(owned);
    const size_t slot_size = view->slot_size;
    const size_t count = smaller(wanted, (size_t)owned->slot_count - owned->carved_count);
    unsigned char *const start = unit_start(owned->segment, view->first_unit);
    unsigned char *const untouched = start + owned->dirty_bytes;
    unsigned char *slot = slot_at(view, owned->carved_count);
    state_word *const states = &view->states[owned->carved_count];
    for (size_t i = 0; i < count; i++, slot += slot_size) {
        const bool skips_check = slot_size >= UNTOUCHED_SLOT_MIN && slot >= untouched;
        STORE(states[i], skips_check ? mark | STATE_UNTOUCHED : mark);
        taken[i] = (queue_entry){slot, &states[i]};
    }
    owned->carved_count = (uint16_t)(owned->carved_count + count);
    if (count > 0 && slot > untouched) {
        /* Write each new page before the check reads it, or it would fault twice. */
        const size_t page = thread->heap->config.page_size;
        for (size_t at = round_up(owned->dirty_bytes, page);
             slot_size < UNTOUCHED_SLOT_MIN && start + at < slot; at += page) {
            *(volatile unsigned char *)(start + at) = 0;
        }
        thread->fresh_bytes += (size_t)(slot - untouched);
        owned->dirty_bytes = (uint32_t)(slot - start);
    }
    return count;
}

size_t picket_slabs_take(thread_context *thread, size_class class_id, queue_entry *taken,
                         size_t needed, size_t wanted, bool urgent) {
    const uint16_t mark = thread->queues[class_id][QUEUE_OWN].mark;
    slab_set *const set = &thread->sets[class_id];
    size_t count = 0;
    while (count < (set->with_room != NULL ? wanted : needed)) {
        slab *const owned = slab_with_room(thread, class_id, urgent);
        if (owned == NULL) {
            break;
        }
        const size_t room = room_in(owned);
        count += take_freed(owned, mark, taken + count, wanted - count);
        if (count < wanted) {
            /* Racing frees of one block can leave the count too high. */
            owned->free_count = 0;
            count += carve(thread, owned, mark, taken + count, wanted - count);
        }
        add_room(set, room_in(owned) - room);
        relist(set, owned);
    }
    return count;
}

/* Racing frees of one block can be counted twice, so the states have the last word. */
static bool is_empty(const slab *owned) {
    if (owned->free_count != owned->carved_count) {
        return false;
    }
    return picket_is_wiped((const void *)view_of(owned)->states,
                           owned->carved_count * sizeof(state_word));
}

void picket_slab_give(slab *owned, size_t count, uint64_t stripes) {
    slab_set *const set = set_of(owned);
    owned->free_count = (uint16_t)(owned->free_count + count);
    owned->free_stripes |= stripes;
    owned->unchecked_stripes |= stripes;
    add_room(set, count);
    if (is_empty(owned)) {
        disown(owned);
        picket_pool_give(LOAD(owned->owner)->heap, owned);
    } else {
        relist(set, owned);
    }
}

static bool recheck_stripe(slab *owned, unsigned stripe, picket_fault *fault) {
    const slab_view *const view = view_of(owned);
    for (size_t index = (size_t)stripe << owned->stripe_shift; index < stripe_end(owned, stripe);
         index++) {
        if (LOAD(view->states[index]) == STATE_FREE &&
            !picket_is_wiped(slot_at(view, index), view->slot_size) &&
            !picket_inspect_slot(view, index, fault)) {
            picket_retire(view, index);
            owned->free_count--;
            add_room(set_of(owned), SIZE_MAX);
            return false;
        }
    }
    return true;
}

void picket_slabs_recheck(thread_context *owner, size_class class_id, picket_fault *fault) {
    slab_set *const set = &owner->sets[class_id];
    while (set->unchecked != NULL && fault->kind == PICKET_OK) {
        slab *const owned = LIST_ITEM(set->unchecked, slab, unchecked);
        while (owned->unchecked_stripes != 0 &&
               recheck_stripe(owned, lowest_bit(owned->unchecked_stripes), fault)) {
            owned->unchecked_stripes &= owned->unchecked_stripes - 1;
        }
        relist(set, owned);
    }
}
