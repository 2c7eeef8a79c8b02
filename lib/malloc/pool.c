/* Segments and their idle units, which any thread may take for a slab of any class. */
#include "malloc/internal.h"

enum { DISCARD_PAUSE = 256 };

/* The places at which `length` set bits start. */
static uint64_t run_starts(uint64_t bits, unsigned length) {
    for (unsigned covered = 1; covered < length;) {
        const unsigned step = (unsigned)smaller(covered, length - covered);
        bits &= bits >> step;
        covered += step;
    }
    return bits;
}

unsigned picket_longest_run(uint64_t units) {
    unsigned length = 0;
    for (; units != 0; units &= units >> 1) {
        length++;
    }
    return length;
}

static void file_by_run(run_index *index, list_link *link, uint64_t units) {
    list_remove(link);
    if (units != 0) {
        const unsigned place = picket_longest_run(units) - 1;
        list_push(&index->by_length[place], link);
        index->lengths |= bit_run(place, 1);
    }
}

/* A segment whose longest run is the shortest, or the longest, of those that reach `length`. */
static list_link *find_run(run_index *index, unsigned length, bool longest) {
    for (uint64_t lengths; (lengths = index->lengths & UINT64_MAX << (length - 1)) != 0;) {
        const unsigned place = longest ? highest_bit(lengths) : lowest_bit(lengths);
        if (index->by_length[place] != NULL) {
            return index->by_length[place];
        }
        index->lengths &= ~bit_run(place, 1);
    }
    return NULL;
}

static size_t bytes_of(uint64_t units) {
    return (size_t)__builtin_popcountll(units) * UNIT_BYTES;
}

/* Every change to a segment's idle and dirty units goes through here. */
static void set_units(unit_pool *pool, segment *home, uint64_t idle, uint64_t dirty) {
    STORE(pool->idle_bytes, LOAD(pool->idle_bytes) + bytes_of(dirty) - bytes_of(home->dirty_units));
    home->unchecked_units = (home->unchecked_units | ~home->dirty_units) & dirty;
    home->discarded_units &= idle;
    home->idle_units = idle;
    home->dirty_units = dirty;
    file_by_run(&pool->idle[home->pages], &home->by_idle_run, idle);
    file_by_run(&pool->dirty, &home->by_dirty_run, dirty);
    list_set_member(&pool->unchecked, &home->unchecked, home->unchecked_units != 0);
    STORE(pool->has_unchecked, pool->unchecked != NULL);
}

/* Checks units that were once used. The first damaged one is retired. */
static bool verify_units(unit_pool *pool, segment *home, uint64_t units, picket_fault *fault) {
    for (; units != 0; units &= units - 1) {
        const unsigned unit = lowest_bit(units);
        if (!picket_inspect_unused(&home->views[unit], unit_start(home, unit),
                                   home->dirty_bytes[unit], fault)) {
            const uint64_t damaged = bit_run(unit, 1);
            home->retired_units |= damaged;
            set_units(pool, home, home->idle_units & ~damaged, home->dirty_units & ~damaged);
            return false;
        }
    }
    return true;
}

static segment *new_segment_record(instance *heap, const unsigned char *units) {
    slab_view *const row = &heap->view_table[(uintptr_t)units / UNIT_BYTES % heap->view_count];
    /* Written before it is read, or the page would fault twice. */
    const bool is_taken = !atomic_compare_exchange_strong(&row->last_address, &(uintptr_t){0}, 0);
    segment *const home =
        picket_new_record(heap, sizeof *home + (is_taken ? SEGMENT_UNITS * sizeof *row : 0));
    if (home == NULL) {
        return NULL;
    }
    home->window = (uintptr_t)units / SEGMENT_BYTES;
    home->views = is_taken ? (slab_view *)(home + 1) : row;
    for (size_t unit = 0; unit < SEGMENT_UNITS; unit++) {
        STORE(home->views[unit].last_address, (uintptr_t)units + (unit + 1) * UNIT_BYTES - 1);
    }
    return home;
}

static segment *record_for_window(instance *heap, const unsigned char *units) {
    _Atomic(segment *) *const bucket =
        &heap->directory[(uintptr_t)units / SEGMENT_BYTES & (heap->config.directory_buckets - 1)];
    atomic_compare_exchange_strong(bucket, &(segment *){NULL}, NULL); /* likewise */
    segment *home = segment_of(heap, units);
    if (home == NULL && (home = new_segment_record(heap, units)) != NULL) {
        home->next_in_bucket = LOAD(*bucket);
        home->next = heap->pool.segments;
        heap->pool.segments = home;
        RELEASE(*bucket, home);
    }
    return home;
}

static segment *map_segment(instance *heap, unsigned unit_count, page_kind pages) {
    const size_t page = heap->config.page_size;
    const size_t lead = round_up((size_t)unit_count * STATE_SHELF_BYTES, page) + page;
    mapping memory;
    if (!picket_map(heap, &memory, lead + (size_t)unit_count * UNIT_BYTES, SEGMENT_BYTES, lead)) {
        return NULL;
    }
    segment *const home = record_for_window(heap, memory.start + lead);
    if (home == NULL) {
        picket_unmap(heap, &memory);
        return NULL;
    }
    home->memory = memory;
    home->units = memory.start + lead;
    home->unit_count = unit_count;
    STORE(home->past_owners, 0);
    picket_guard_page(heap, &home->memory, home->units - page);
    home->pages = pages;
    if (pages == PAGES_HUGE) {
        picket_prefer_huge(heap, &memory);
    }
    set_units(&heap->pool, home, bit_run(0, unit_count), 0);
    return home;
}

static segment *find_idle(unit_pool *pool, unsigned count, page_kind pages) {
    list_link *const link = find_run(&pool->idle[pages], count, false);
    return link != NULL ? LIST_ITEM(link, segment, by_idle_run) : NULL;
}

/* Prefers units that are resident already, and sets `first`. */
static segment *find_units(instance *heap, unsigned count, page_kind pages, unsigned *first) {
    list_link *const link = find_run(&heap->pool.dirty, count, false);
    if (link != NULL) {
        segment *const home = LIST_ITEM(link, segment, by_dirty_run);
        *first = lowest_bit(run_starts(home->dirty_units, count));
        return home;
    }
    segment *home = find_idle(&heap->pool, count, pages);
    for (unsigned asked = heap->config.segment_units; home == NULL; asked /= 4) {
        home = map_segment(heap, (unsigned)larger(asked, count), pages);
        if (home == NULL) {
            home = find_idle(&heap->pool, count, pages == PAGES_HUGE ? PAGES_SMALL : PAGES_HUGE);
        }
        if (home == NULL && asked <= count) {
            return NULL;
        }
    }
    *first = lowest_bit(run_starts(home->idle_units, count));
    return home;
}

static unsigned grains_for(size_t slot_count) {
    return (unsigned)(round_up(slot_count * sizeof(state_word), STATE_GRAIN_BYTES) /
                      STATE_GRAIN_BYTES);
}

/* Cannot fail: a slab uses one shelf, and there are as many shelves as units. */
static state_word *take_states(segment *home, size_t slot_count) {
    const unsigned grains = grains_for(slot_count);
    for (size_t shelf = 0;; shelf++) {
        const uint64_t starts = run_starts(~home->used_grains[shelf], grains);
        if (starts != 0) {
            const size_t grain = lowest_bit(starts);
            home->used_grains[shelf] |= bit_run((unsigned)grain, grains);
            return (void *)(home->memory.start + shelf * STATE_SHELF_BYTES +
                            grain * STATE_GRAIN_BYTES);
        }
    }
}

static void give_states(segment *home, const state_word *states, size_t slot_count) {
    const size_t offset = (size_t)((const unsigned char *)states - home->memory.start);
    home->used_grains[offset / STATE_SHELF_BYTES] &=
        ~bit_run(offset % STATE_SHELF_BYTES / STATE_GRAIN_BYTES, grains_for(slot_count));
}

/* Writes each page, changing nothing, before the check reads it, or it would fault twice. */
static void fault_in(const instance *heap, const segment *home, uint64_t units) {
    for (; units != 0; units &= units - 1) {
        const unsigned unit = lowest_bit(units);
        for (size_t at = 0; at < home->dirty_bytes[unit]; at += heap->config.page_size) {
            volatile _Atomic unsigned char *const byte = (void *)(unit_start(home, unit) + at);
            atomic_compare_exchange_strong(byte, &(unsigned char){0}, 0);
        }
    }
}

slab *picket_units_take(instance *heap, unsigned unit_count, size_t slot_count, page_kind pages,
                        picket_fault *fault) {
    if (fault->kind != PICKET_OK || !picket_charge(heap, (size_t)unit_count * UNIT_BYTES)) {
        return NULL;
    }
    unit_pool *const pool = &heap->pool;
    picket_lock(heap, &pool->lock);
    unsigned first = 0;
    segment *const home = find_units(heap, unit_count, pages, &first);
    const uint64_t units = bit_run(first, unit_count);
    slab *taken = NULL;
    uint64_t used = 0;
    if (home != NULL) {
        fault_in(heap, home, units & home->discarded_units);
        used = units & (home->dirty_units | home->discarded_units);
    }
    if (home != NULL && verify_units(pool, home, used, fault)) {
        taken = &home->slabs[first];
        *taken = (slab){.segment = home, .unit_count = (uint8_t)unit_count};
        if (used != 0) {
            const unsigned last = highest_bit(used);
            taken->dirty_bytes = (last - first) * UNIT_BYTES + home->dirty_bytes[last];
        }
        home->views[first].states = take_states(home, slot_count);
        set_units(pool, home, home->idle_units & ~units, home->dirty_units & ~units);
    } else {
        picket_refund(heap, (size_t)unit_count * UNIT_BYTES);
    }
    picket_unlock(heap, &pool->lock);
    return taken;
}

void picket_pool_give(instance *heap, slab *empty) {
    segment *const home = empty->segment;
    const unsigned first = first_unit_of(empty);
    const uint64_t units = bit_run(first, empty->unit_count);
    uint64_t dirty = 0;
    picket_lock(heap, &heap->pool.lock);
    give_states(home, home->views[first].states, empty->slot_count);
    size_t dirty_bytes = empty->dirty_bytes;
    for (unsigned unit = first; unit < first + empty->unit_count; unit++) {
        home->views[unit].slot_count = 0;
        home->dirty_bytes[unit] = (uint32_t)smaller(dirty_bytes, UNIT_BYTES);
        dirty |= dirty_bytes > 0 ? bit_run(unit, 1) : 0;
        dirty_bytes -= home->dirty_bytes[unit];
    }
    set_units(&heap->pool, home, home->idle_units | units, home->dirty_units | dirty);
    picket_refund(heap, bytes_of(units));
    picket_unlock(heap, &heap->pool.lock);
}

void picket_pool_recheck(instance *heap, picket_fault *fault) {
    unit_pool *const pool = &heap->pool;
    if (!LOAD(pool->has_unchecked)) {
        return;
    }
    picket_lock(heap, &pool->lock);
    while (pool->unchecked != NULL && fault->kind == PICKET_OK) {
        segment *const home = LIST_ITEM(pool->unchecked, segment, unchecked);
        if (verify_units(pool, home, home->unchecked_units, fault)) {
            home->unchecked_units = 0;
            list_remove(&home->unchecked);
        }
    }
    STORE(pool->has_unchecked, pool->unchecked != NULL);
    picket_unlock(heap, &pool->lock);
}

/* Unmaps a segment that has no slab, or else discards its longest dirty run. */
static bool give_back(instance *heap, segment *home, picket_fault *fault) {
    unit_pool *const pool = &heap->pool;
    const bool is_empty = home->idle_units == bit_run(0, home->unit_count);
    const unsigned length = picket_longest_run(home->dirty_units);
    const unsigned first = lowest_bit(run_starts(home->dirty_units, length));
    const uint64_t run = bit_run(first, length);
    if (!verify_units(pool, home, is_empty ? home->dirty_units : run, fault)) {
        return false;
    }
    if (is_empty && !picket_is_pointed_into(heap, home) && picket_unmap(heap, &home->memory)) {
        home->units = NULL;
        set_units(pool, home, 0, 0);
    } else if (picket_discard(heap, unit_start(home, first), bytes_of(run))) {
        home->discarded_units |= run;
        set_units(pool, home, home->idle_units, home->dirty_units & ~run);
    } else {
        pool->discard_pause = DISCARD_PAUSE;
        return false;
    }
    return true;
}

void picket_pool_shrink(instance *heap, size_t keep, picket_fault *fault) {
    unit_pool *const pool = &heap->pool;
    picket_lock(heap, &pool->lock);
    if (keep > 0 && pool->discard_pause > 0) {
        pool->discard_pause--;
    } else {
        while (fault->kind == PICKET_OK && LOAD(pool->idle_bytes) > keep &&
               give_back(heap, LIST_ITEM(find_run(&pool->dirty, 1, true), segment, by_dirty_run),
                         fault)) {
        }
    }
    picket_unlock(heap, &pool->lock);
}
