/* Slabs: making them, taking and giving their slots, and passing them between contexts. */
#include "malloc/internal.h"
#include "malloc/slot.h"

enum {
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
    STORE(set->has_unchecked, set->unchecked != NULL);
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
    picket_note_new_owner(thread, owned);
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
    slab *const made = picket_units_take(
        thread->heap, units, count, picket_pages_for_slab(thread, class_id, bytes), &thread->fault);
    if (made == NULL) {
        return NULL;
    }
    made->slot_count = (uint16_t)count;
    while ((count - 1) >> made->stripe_shift >= 64) {
        made->stripe_shift++;
    }
    const unsigned first = first_unit_of(made);
    for (unsigned unit = first; unit < first + units; unit++) {
        slab_view *const view = &made->segment->views[unit];
        view->slots = unit_start(made->segment, first) + lead;
        view->states = view_of(made)->states;
        view->inverse = inverse_for(slot_size);
        view->queue_offset = own_queue_offset(class_id);
        view->slot_size = slot_size;
        view->size_shift = (uint8_t)lowest_bit(slot_size);
        view->class_id = (uint8_t)class_id;
        view->first_unit = (uint8_t)first;
        view->slot_count = count;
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

/* Slots are scanned in groups, whose states fill one grain. */
enum { GROUP_SLOTS = STATE_GRAIN_BYTES / sizeof(state_word) };

/* Which carved slots of the group at `first` are FREE. Only the states of others can be changing.
 */
RACY uint64_t free_in_group(const slab *owned, size_t first) {
    typedef uint16_t __attribute__((vector_size(16), may_alias)) eight_states;
    typedef uint64_t __attribute__((vector_size(16))) two_words;
    const eight_states *const states = (const void *)&view_of(owned)->states[first];
    const eight_states weights = {1, 2, 4, 8, 16, 32, 64, 128};
    uint64_t slots = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < GROUP_SLOTS / 16; i++) {
        const two_words bits = (two_words)(((eight_states)(states[2 * i] == 0) & weights) |
                                           ((eight_states)(states[2 * i + 1] == 0) & weights << 8));
        slots |= (bits[0] | bits[1]) * UINT64_C(0x0001000100010001) >> 48 << 16 * i;
    }
    return slots & bit_run(0, (unsigned)smaller(owned->carved_count - first, GROUP_SLOTS));
}

static size_t group_of_first(const slab *owned, uint64_t stripes) {
    return ((size_t)lowest_bit(stripes) << owned->stripe_shift) / GROUP_SLOTS * GROUP_SLOTS;
}

/* The stripes that lie wholly before a slot. */
static uint64_t stripes_before(const slab *owned, size_t index) {
    const size_t count = index >> owned->stripe_shift;
    return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* In address order, which keeps the blocks of a burst together. */
static size_t take_freed(slab *owned, uint16_t mark, queue_entry *taken, size_t wanted) {
    const slab_view *const view = view_of(owned);
    unsigned char *const slots = view->slots;
    state_word *const states = view->states;
    const size_t slot_size = view->slot_size;
    size_t count = 0;
    while (count < wanted && owned->free_stripes != 0) {
        const size_t first = group_of_first(owned, owned->free_stripes);
        uint64_t found = free_in_group(owned, first);
        for (; found != 0 && count < wanted; found &= found - 1) {
            const size_t index = first + lowest_bit(found);
            unsigned char *const slot = slots + index * slot_size;
            __builtin_prefetch(slot);
            __builtin_prefetch(slot + slot_size - 1);
            STORE(states[index], mark);
            taken[count++] = (queue_entry){slot, &states[index]};
        }
        owned->free_stripes &=
            ~stripes_before(owned, first + (found != 0 ? lowest_bit(found) : GROUP_SLOTS));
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
        __builtin_prefetch(slot);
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
        if (owned->carved_count == owned->slot_count) {
            picket_note_filled(thread, owned);
        }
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

COLD static bool retire_damaged(slab *owned, size_t index, size_t count, picket_fault *fault) {
    for (; count > 0; index++, count--) {
        if (!picket_inspect_slot(view_of(owned), index, fault)) {
            picket_retire(view_of(owned), index);
            owned->free_count--;
            add_room(set_of(owned), SIZE_MAX);
            return true;
        }
    }
    return false;
}

/* Rechecks the first group that has unchecked stripes, a run of slots at a time. */
static bool recheck_group(slab *owned, unsigned lane_bytes, picket_fault *fault) {
    const slab_view *const view = view_of(owned);
    const size_t first = group_of_first(owned, owned->unchecked_stripes);
    const uint64_t group = stripes_before(owned, first + GROUP_SLOTS);
    const unsigned shift = owned->stripe_shift;
    uint64_t slots = 0;
    for (uint64_t stripes = owned->unchecked_stripes & group; stripes != 0;
         stripes &= stripes - 1) {
        slots |= bit_run((lowest_bit(stripes) << shift) % GROUP_SLOTS, 1U << shift);
    }
    for (slots &= free_in_group(owned, first); slots != 0;) {
        const uint64_t rest = slots & (slots + (slots & (0 - slots)));
        const size_t index = first + lowest_bit(slots);
        const size_t count = highest_bit(slots ^ rest) + 1 - lowest_bit(slots);
        if (!WITH_LANES(lane_bytes, picket_are_slots_wiped, slot_at(view, index),
                        count * view->slot_size) &&
            retire_damaged(owned, index, count, fault)) {
            return false;
        }
        slots = rest;
    }
    owned->unchecked_stripes &= ~group;
    return true;
}

void picket_slabs_recheck(thread_context *owner, size_class class_id, picket_fault *fault) {
    slab_set *const set = &owner->sets[class_id];
    while (set->unchecked != NULL && fault->kind == PICKET_OK) {
        slab *const owned = LIST_ITEM(set->unchecked, slab, unchecked);
        while (owned->unchecked_stripes != 0 && recheck_group(owned, owner->lane_bytes, fault)) {
        }
        relist(set, owned);
    }
    STORE(set->has_unchecked, set->unchecked != NULL);
}
