/* The control block, which starts the region, and the units that all of lib/heap counts in.
 *
 *   0                                      first                 top         end
 *   | picket_heap | queues | bitmap | heads | block | ... | block | sentinel | untouched |
 *
 * Blocks have a left and a right neighbour in memory, and a prev and a next on a list. */
#ifndef PICKET_HEAP_CONTROL_H
#define PICKET_HEAP_CONTROL_H

#include "core/compiler.h"
#include "picket/heap.h"

typedef size_t heap_offset;     /* bytes from the control block; a block's is that of its header */
typedef uint32_t stored_offset; /* the same, as the region keeps it */
typedef size_t heap_span;       /* bytes of the region, header included; a multiple of GRANULE */
typedef size_t list_index;

enum { GRANULE = PICKET_HEAP_ALIGNMENT, HEADER_BYTES = 8, BITMAP_WORD_BITS = 32 };

/* Even, since a header keeps a flag in the lowest bit. Halved, they are picket_block_state's. */
typedef enum block_state {
    STATE_LIVE = 0,
    STATE_HELD = 2,
    STATE_FREE = 4,
    STATE_RETIRED = 6, /* with a span of 0, the sentinel */
    STATE_DAMAGED = 8, /* never stored: the verdict on a header that is not sound */
} block_state;

typedef struct tally {
    uint32_t blocks;
    uint32_t bytes; /* the reaches of live blocks; the spans of others */
} tally;

/* One for each state. */
typedef union tallies {
    struct {
        tally live, held, free, retired;
    };
    tally by_state[STATE_DAMAGED / 2];
} tallies;

/* A FIFO of held blocks; both ends are 0 when it is empty. */
typedef struct held_queue {
    stored_offset oldest;
    stored_offset newest;
    uint32_t bytes;
    stored_offset unchecked; /* has a meaning only while `bytes` is past the window */
} held_queue;

typedef enum heap_mode {
    MODE_NO_WIPE = 1,
    MODE_ADDRESS_ORDER = 2,
    MODE_NO_QUARANTINE = 4,
    MODE_LOCKED = 8,
    MODE_WATCHED = 16, /* a sanitizer or Valgrind is told about each block */
    MODE_MAPPED = 32,  /* growth is picket's own, and takes the heap as its context */
    MODE_BATCHES = 64, /* small requests split free blocks in batches */
} heap_mode;

/* Fixed at creation, and covered by the seal. It has no padding. Narrow fields come early, where
 * Thumb's short instructions reach them. */
typedef struct heap_setup {
    uint64_t key;      /* first, where the next heap in this memory picks it up */
    uint64_t key_fill; /* see key_of */
    uint16_t lists;
    uint16_t queued_span; /* the largest span with a queue of its own */
    uint16_t fast_sizes;  /* requests below this take the fast paths */
    uint8_t coarseness;   /* how many low bits of a size class are dropped to name its list */
    uint8_t mode;         /* heap_mode bits */
    uint16_t heads;       /* of the lists, which end where the first block starts */
    uint16_t first;
    uint32_t held_block_cap;
    uint32_t held_byte_cap;
    uint32_t window; /* bytes of a queue that may wait for their recheck */
    picket_fault_handler *on_fault;
    picket_heap_grow *grow;
    picket_heap_lock *lock;
    picket_heap_lock *unlock;
    void *context;
#if UINTPTR_MAX == UINT32_MAX
    uint32_t unused; /* padding would make the seal unpredictable */
#endif
} heap_setup;

struct picket_heap {
    heap_setup setup;
    uint64_t seal;

    stored_offset end; /* changes when the region is extended, so it has a seal of its own */
    uint32_t extent_seal;
    stored_offset top;
    uint32_t peak; /* of the live bytes, when memory was taken; a hint, so any value is safe */

    /* The count of live blocks never goes down: `frees` goes up instead. So their sum moves at
     * every change. The count of held blocks takes in the live ones, so that the fast paths, which
     * turn one kind into the other, need not touch it. */
    uint32_t frees;
    tallies count;        /* picket_pool_reset clears from `held` to the end of the bitmap */
    stored_offset latest; /* the block freed last, or 0 once that is merged */
    uint16_t next_victim; /* the queue that gives up a block when one must go */
    uint16_t bitmap_summary;
#if UINTPTR_MAX == UINT32_MAX
    uint32_t unused[4]; /* blocks lie alike at both widths, so that a script replays alike */
#endif
    held_queue queues[]; /* [span / GRANULE]; [0] is for all larger spans */
};

_Static_assert(sizeof(heap_setup) % sizeof(uint64_t) == 0, "the seal reads whole words");
_Static_assert(sizeof(held_queue) == GRANULE, "a span is the offset of its queue");
_Static_assert(offsetof(picket_heap, queues) == 148, "one size at both widths");
_Static_assert(sizeof(picket_heap) <= PICKET_HEAP_MIN_REGION / 2 + 24, "small regions must work");
_Static_assert(PICKET_HEAP_MAX_LISTS <= 16 * BITMAP_WORD_BITS, "the summary has 16 bits");

HOT_SHARED uint32_t clamp(size_t value, uint32_t low, uint32_t high) {
    return value < low ? low : value > high ? high : (uint32_t)value;
}

HOT_INLINE bool has_mode(const picket_heap *heap, unsigned modes) {
    return (heap->setup.mode & modes) != 0;
}

/* The fast paths skip the lock and the sanitizers, and serve the commonest cases from the same
 * steps as the general paths. A build for size leaves them out. */
HOT_INLINE bool takes_fast_paths(const picket_heap *heap) {
    return !BUILT_FOR_SIZE && LIKELY(!has_mode(heap, MODE_LOCKED | MODE_WATCHED));
}

HOT_INLINE size_t queue_count(const picket_heap *heap) {
    return heap->setup.queued_span / GRANULE + 1U;
}

HOT_INLINE uint32_t bitmap_words(uint32_t lists) {
    return (lists + BITMAP_WORD_BITS - 1) / BITMAP_WORD_BITS;
}

/* The furthest place for the sentinel. */
HOT_SHARED heap_offset top_limit(const picket_heap *heap) {
    return (heap->end & ~(heap_offset)(GRANULE - 1)) - HEADER_BYTES;
}

/* Tells a check in steps that blocks moved although none was allocated or freed. */
HOT_SHARED void note_change(picket_heap *heap) {
    heap->count.live.blocks++;
    heap->frees++;
}

ALWAYS_INLINE void count_in(tally *sum, size_t bytes) {
    sum->blocks++;
    sum->bytes += (uint32_t)bytes;
}

ALWAYS_INLINE void count_out(tally *sum, size_t bytes) {
    sum->blocks--;
    sum->bytes -= (uint32_t)bytes;
}

ALWAYS_INLINE void count_freed(picket_heap *heap, size_t reach) {
    heap->frees++;
    heap->count.live.bytes -= (uint32_t)reach;
}

ALWAYS_INLINE uint32_t live_blocks(const picket_heap *heap) {
    return heap->count.live.blocks - heap->frees;
}

HOT_INLINE uint32_t held_blocks(const picket_heap *heap) {
    uint32_t live = live_blocks(heap);
    JOIN(live);
    return heap->count.held.blocks - live;
}

/* As picket_heap_create, but the lists and queues are sized for a region of `scale` bytes. */
HIDDEN picket_heap *picket_heap_build(void *memory, size_t size, const picket_heap_options *options,
                                      size_t scale, heap_mode extra_mode);

/* Whether the setup, and so each callback, is as it was made. Needs no lock. */
HIDDEN bool picket_heap_setup_holds(const picket_heap *heap);

/* Whether the offsets in the control block can be used as bounds. */
HIDDEN bool picket_heap_control_holds(const picket_heap *heap);

/* Each public call that is not on a fast path runs between these two. */
HIDDEN void picket_heap_enter(const picket_heap *heap, picket_call call);
HIDDEN void picket_heap_leave(const picket_heap *heap, picket_call call);

/* Asks the growth callback, if any, for room for `needed` more bytes of blocks. */
HIDDEN void picket_heap_grow_by(picket_heap *heap, heap_span needed);

/* As picket_heap_destroy, but without the wipe, for memory that is about to be unmapped. */
HIDDEN void picket_heap_end(picket_heap *heap);

#endif
