/* The process allocator's records. None of them shares a page with a block.
 *
 * A small block lives in a slot, slots in a slab, slabs in the units of a segment:
 *
 *   | guard | state words | guard | unit 0 | unit 1 | ... | unit 63 | guard |      a segment
 *   | lead | slot | slot | ... | slot | tail |                                     a slab
 *   | requested bytes | canary | zeros | zero byte |                               a live slot
 *
 * A slot that is not live is all zeros. Its state word goes round this circle:
 *
 *   FREE --refill--> QUEUED --alloc--> live --free--> QUEUED --flush--> FREE
 *
 * Only refill and flush take a lock. Locks are taken in this order: the registry, one context, the
 * pool, the large blocks, the records. A second context's lock is only ever tried.
 */
#ifndef PICKET_MALLOC_LAYOUT_H
#define PICKET_MALLOC_LAYOUT_H

#include <pthread.h>
#include <stdatomic.h>

#include "malloc/instance.h"
#include "malloc/list.h"
#include "malloc/range.h"

#define LOAD(place) atomic_load_explicit(&(place), memory_order_relaxed)
#define STORE(place, value) atomic_store_explicit(&(place), value, memory_order_relaxed)
#define ACQUIRE(place) atomic_load_explicit(&(place), memory_order_acquire)
#define RELEASE(place, value) atomic_store_explicit(&(place), value, memory_order_release)

/* For functions that read bytes which another thread may be writing, and allow for it. */
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define __SANITIZE_THREAD__ 1
#endif
#endif
#ifdef __SANITIZE_THREAD__
#define RACY static __attribute__((no_sanitize("thread"), noinline, unused))
#else
#define RACY static inline
#endif

enum {
    CACHE_LINE = 64,
    MIN_ALIGNMENT = 16,
    SLAB_ALIGNMENT_MAX = 4096,
    SLOT_OVERHEAD = 2, /* one canary byte and the zero byte */
    CANARY_BYTES = 8,
    STEP_BYTES = 512, /* of a wipe or its check */
    CLASS_COUNT = 88,
    BATCH_MAX = 128,   /* slots in one refill */
    RING_LENGTHS = 11, /* the powers of two that a queue's length can be */
    HUGE_PAGE_BYTES = 2 * 1024 * 1024,
};

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline size_t round_up(size_t value, size_t power_of_two) {
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

static inline bool is_power_of_two(size_t value) {
    return value != 0 && (value & (value - 1)) == 0;
}

static inline unsigned lowest_bit(uint64_t bits) {
    return (unsigned)__builtin_ctzll(bits);
}

static inline unsigned highest_bit(uint64_t bits) {
    return 63U ^ (unsigned)__builtin_clzll(bits);
}

/* Hides a value's origin, where the compiler would make worse code from knowing it. */
HOT_INLINE uintptr_t opaque(uintptr_t value) {
    OPAQUE(value);
    return value;
}

/* `count` bits from `first` on; 1 to 64 of them. */
static inline uint64_t bit_run(unsigned first, unsigned count) {
    return UINT64_MAX >> ((64 - count) & 63) << first;
}

/* Slot sizes step by 16 up to 256, then by an eighth of each power of two. */
typedef size_t size_class;

static inline size_class class_for_request(size_t size) {
    const size_t last_byte = size + SLOT_OVERHEAD - 1;
    const size_t step_shift = highest_bit(last_byte | 128) - 3;
    return (step_shift - 4) * 8 + (last_byte >> step_shift);
}

static inline uint32_t class_slot_size(size_class class_id) {
    return (uint32_t)(class_id < 8 ? 16 * (class_id + 1)
                                   : (9 + class_id % 8) << (class_id / 8 + 3));
}

/* A live slot's state is its slack: the slot's size less the requested size. A queued slot's state
 * is the mark of its queue, so that of two racing frees only one keeps the slot. */
typedef _Atomic uint16_t state_word;
enum {
    STATE_FREE = 0,
    STATE_RETIRED = 1,
    STATE_SLACK_MAX = 0x7FFF,
    STATE_QUEUED = 0x8000,
    STATE_UNTOUCHED = 0x4000, /* with QUEUED: fresh from the system, so there is nothing to check */
    STATE_MARK_BITS = 0x3FFF,
};

static inline bool is_live(uint16_t state) {
    return (int16_t)state >= SLOT_OVERHEAD;
}

/* What free needs to know of the slab that covers a unit. An idle unit has no slots, and keeps
 * the rest from its last slab to name what is found there. */
typedef struct slab_view {
    _Alignas(CACHE_LINE) _Atomic uintptr_t last_address; /* of the unit; 0 if there is none yet */
    unsigned char *slots;
    state_word *states;
    size_t slot_count;
    uint64_t inverse;    /* of slot_size's odd factor, modulo 2^64 */
    size_t queue_offset; /* of the class's own queue, in any context */
    uint32_t slot_size;
    _Atomic uint16_t owner_id;
    uint8_t size_shift; /* slot_size's other factor is 2 to this power */
    uint8_t class_id;
    uint8_t first_unit;
} slab_view;

/* Newton's method doubles the correct bits at each step, and starts with three. */
static inline uint64_t inverse_for(uint32_t slot_size) {
    const uint64_t odd = slot_size >> lowest_bit(slot_size);
    uint64_t inverse = odd;
    for (unsigned bits = 3; bits < 64; bits *= 2) {
        inverse *= 2 - odd * inverse;
    }
    return inverse;
}

/* Guarded by its owner's lock. Its slots are cut into at most 64 stripes of equal length. */
typedef struct slab {
    _Alignas(CACHE_LINE) _Atomic(thread_context *) owner;
    uint64_t free_stripes;      /* those that may have a FREE slot */
    uint64_t unchecked_stripes; /* those that may have one that was not rechecked since */
    list_link with_room;
    uint32_t dirty_bytes; /* from the first unit's start; the rest is untouched */
    uint16_t slot_count;
    uint16_t carved_count; /* slots from here on were never used */
    uint16_t free_count;   /* FREE ones among the carved */
    uint8_t stripe_shift;
    uint8_t unit_count;
    struct segment *segment;
    list_link unchecked;
} slab;

/* State words are dealt out in grains, from one shelf of 64 grains for each unit. */
enum {
    STATE_GRAIN_BYTES = 128,
    STATE_SHELF_BYTES = 64 * STATE_GRAIN_BYTES,
};
_Static_assert(STATE_SHELF_BYTES == UNIT_BYTES / MIN_ALIGNMENT * sizeof(state_word),
               "a shelf holds the states of the fullest slab");

typedef enum page_kind { PAGES_SMALL, PAGES_HUGE, PAGE_KINDS } page_kind;

/* The record of one aligned window of addresses. It outlives its mapping, so that lookups need no
 * lock. All but the views and slabs is guarded by the pool's lock. */
typedef struct segment {
    slab_view *views; /* one for each unit: a row of the view table, unless another has that */
    uintptr_t window; /* address / SEGMENT_BYTES */
    struct segment *next_in_bucket;
    struct segment *next;
    unsigned char *units; /* NULL while unmapped */
    unsigned unit_count;
    page_kind pages;
    mapping memory;
    _Atomic uint64_t past_owners; /* of its slabs: a bit for each id modulo 64 */
    _Alignas(CACHE_LINE) uint64_t idle_units;
    uint64_t dirty_units;     /* idle and once used */
    uint64_t unchecked_units; /* dirty and not rechecked since */
    uint64_t discarded_units; /* idle and given back, but a stale pointer can still write there */
    uint64_t retired_units;
    list_link by_idle_run;
    list_link by_dirty_run;
    list_link unchecked;
    uint32_t dirty_bytes[SEGMENT_UNITS];
    uint64_t used_grains[SEGMENT_UNITS];
    slab slabs[SEGMENT_UNITS]; /* each at its first unit */
} segment;

typedef struct queue_entry {
    unsigned char *slot;
    state_word *state;
} queue_entry;

/* A ring of wiped slots, oldest first. Only its own thread writes it. A slot is wiped before `tail`
 * passes it and `head` passes it before it is written, so other threads can check the slots. */
typedef struct queue {
    queue_entry *entries;
    _Atomic uint32_t head;
    _Atomic uint32_t tail;
    uint32_t slot_size;
    uint16_t mask;
    uint16_t recheck_at; /* the head at which an allocation stops to recheck freed memory */
    uint16_t limit;      /* a free that finds this many entries flushes first */
    uint16_t mark;
    uint16_t lag;   /* an allocation that finds no more than this refills first */
    uint8_t stride; /* see paths/zeros.h */
    uint8_t second; /* likewise */
} queue;

/* A context reuses the blocks of its own slabs. Those of others wait only to be sent home. */
typedef enum queue_kind { QUEUE_OWN, QUEUE_FOREIGN, QUEUE_KINDS } queue_kind;

/* A context's slabs of one class. Guarded by the context's lock. */
typedef struct slab_set {
    list_link *with_room;
    list_link *unchecked;
    _Atomic size_t room;            /* slots that a refill could take */
    _Atomic uint32_t seen_activity; /* of the own queue, at another thread's last recheck */
    _Atomic bool has_unchecked;     /* may be true while that list is empty */
    _Atomic bool seemed_busy;       /* that activity was new */
    _Atomic uint32_t settled_at;    /* a sum that grows with any use of a queue, when last idle */
    _Atomic uint32_t checked[QUEUE_KINDS]; /* queue entries before this were rechecked */
    /* For the context's own thread alone. */
    uint32_t swept_activity;
    uint32_t batch;
    uint16_t filled_slots; /* of the slabs that it has filled, until the class counts as dense */
    bool refilled;         /* since the own queue last ran over */
    thread_context *donor; /* where the search for a slab to adopt goes on */
    thread_context *rechecked; /* where the round of rechecks goes on */
} slab_set;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): cache lines are kept apart
struct thread_context {
    /* Copies of the instance's, to save the common paths a load. */
    _Alignas(CACHE_LINE) const slab_view *view_table;
    uintptr_t view_mask; /* for an offset in it */
    uint64_t canary_key;
    size_t short_limit;  /* small_limit, for the short slots of paths/zeros.h */
    size_t medium_limit; /* and for the medium ones */
    size_t small_limit;
    const void *last_freed;
    uint16_t id;
    uint8_t lane_bytes;

    _Alignas(CACHE_LINE) queue queues[CLASS_COUNT][QUEUE_KINDS];
    unsigned char sink[STEP_BYTES]; /* see paths/zeros.h */

    /* Written by the context's own thread alone. */
    uint64_t random;
    size_t fresh_bytes;         /* first touched since the last sweep */
    _Atomic size_t taken_slots; /* from slabs, less those given back; may wrap */
    _Atomic size_t taken_bytes; /* the same in bytes */
    _Atomic uint32_t resizes;   /* in place, for a walker to notice */
    uint64_t guard_draws;       /* for the reports: allocations that might have been guarded */
    bool unwinding;             /* and whether a stack is being taken */
    picket_fault fault;         /* found in this call, and reported once no lock is held */
    queue_entry *spare_rings[RING_LENGTHS]; /* outgrown; each links to the next of its length */

    _Alignas(CACHE_LINE) instance *heap;
    thread_context *next;
    thread_context *next_detached;
    _Atomic bool attached;
    pthread_mutex_t alive; /* for the host, to notice a thread that ended unseen */
    bool is_held;          /* whether a thread holds `alive`; under the registry's lock */

    _Alignas(CACHE_LINE) pthread_mutex_t lock;
    slab_set sets[CLASS_COUNT];

    queue_entry taken[BATCH_MAX]; /* for a refill; a thread's whole stack may be no larger */
};

/* Segments, listed by their longest run of idle or of dirty units. */
typedef struct run_index {
    list_link *by_length[SEGMENT_UNITS]; /* a run of n is at n - 1 */
    uint64_t lengths;                    /* the lists that may have members */
} run_index;

typedef struct unit_pool {
    pthread_mutex_t lock;
    segment *segments;
    run_index idle[PAGE_KINDS];
    run_index dirty;
    list_link *unchecked;
    _Atomic bool has_unchecked;
    _Atomic size_t idle_bytes; /* of the dirty units */
    unsigned discard_pause;    /* attempts to skip, after the system refused one */
} unit_pool;

/* Memory for records, which is only given back with the instance. */
typedef struct record_chunk {
    struct record_chunk *previous;
    mapping memory;
} record_chunk;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): cache lines are kept apart
struct instance {
    instance_config config;
    uint64_t canary_key;
    _Atomic(segment *) *directory;
    /* Views by their unit's number, modulo the table's length: a way past the directory. */
    slab_view *view_table;
    size_t view_count;

    _Atomic uintptr_t frozen_by; /* the thread that holds every lock, or 0 */
    unsigned freeze_depth;
    _Atomic bool light_guards_refused;

    _Alignas(CACHE_LINE) _Atomic size_t used_bytes;
    _Atomic size_t peak_used_bytes;
    _Atomic size_t mapped_bytes;
    _Atomic size_t mapping_cost;
    _Atomic size_t program_bytes; /* of code and data, if the host says; see huge.c */
    _Atomic size_t dense_bytes;   /* first touched by dense classes */
    _Atomic size_t staked_bytes;  /* put on huge pages before they proved dense */

    _Alignas(CACHE_LINE) pthread_mutex_t registry_lock;
    _Atomic(thread_context *) threads; /* newest first; only grows */
    thread_context *detached;
    size_t thread_count;

    pthread_mutex_t records_lock;
    record_chunk *chunk;
    size_t chunk_used;
    size_t chunk_length; /* that records may use */

    _Alignas(CACHE_LINE) unit_pool pool;
    _Alignas(CACHE_LINE) large_table large;
};

HOT_INLINE segment *segment_of(const instance *heap, const void *address) {
    const uintptr_t window = (uintptr_t)address / SEGMENT_BYTES;
    segment *found = ACQUIRE(heap->directory[window & (heap->config.directory_buckets - 1)]);
    while (LIKELY(found != NULL) && UNLIKELY(found->window != window)) {
        found = found->next_in_bucket;
    }
    return found;
}

HOT_INLINE unsigned unit_of(const void *address) {
    return (uintptr_t)address / UNIT_BYTES % SEGMENT_UNITS;
}

/* For an address that is known to be in a segment. */
static inline const slab_view *view_at(const instance *heap, const void *address) {
    return &segment_of(heap, address)->views[unit_of(address)];
}

static inline unsigned char *unit_start(const segment *home, unsigned unit) {
    return home->units + (size_t)unit * UNIT_BYTES;
}

static inline unsigned first_unit_of(const slab *owned) {
    return (unsigned)(owned - owned->segment->slabs);
}

static inline const slab_view *view_of(const slab *owned) {
    return &owned->segment->views[first_unit_of(owned)];
}

static inline unsigned char *slot_at(const slab_view *view, size_t index) {
    return view->slots + index * view->slot_size;
}

static inline size_t own_queue_offset(size_class class_id) {
    return offsetof(thread_context, queues) + class_id * QUEUE_KINDS * sizeof(queue);
}

static inline size_t room_in(const slab *owned) {
    return (size_t)owned->free_count + owned->slot_count - owned->carved_count;
}

HOT_INLINE uint32_t queue_length(const queue *ring) {
    return LOAD(ring->tail) - LOAD(ring->head);
}

/* Changes with every use of the queue. */
static inline uint32_t queue_activity(const queue *ring) {
    return LOAD(ring->tail) + LOAD(ring->head);
}

static inline bool has_mark(uint16_t state, uint16_t mark) {
    return (state & ~STATE_UNTOUCHED) == mark;
}

/* Goes round all the contexts, from any of them or from NULL. */
static inline thread_context *thread_after(const instance *heap, const thread_context *thread) {
    return thread != NULL && thread->next != NULL ? thread->next : ACQUIRE(heap->threads);
}

static inline bool has_fault(const thread_context *thread) {
    return thread->fault.kind != PICKET_OK;
}

#endif
