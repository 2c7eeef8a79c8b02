/* The region heap: a hardened allocator that lives wholly in memory which the caller provides.
 *
 * Faults. A call that finds misuse or damage gives a picket_fault to the heap's handler. The
 * default handler prints it and aborts; on bare metal it traps.
 *
 *   Misuse                                   Kind              block, offset
 *   a byte just past the requested size      OVERFLOW          the block, the byte
 *   a byte of the 8 before a live block      UNDERFLOW         the block, the byte (-8 to -1)
 *   a pointer to a freed block, or any       DOUBLE_FREE       the pointer, 0
 *     16-byte aligned one in freed memory
 *   any other pointer that is not live       INVALID_POINTER   the pointer, 0
 *   a byte of a freed block or its header    WRITE_AFTER_FREE  the free block that now holds the
 *                                                              byte, the byte
 *   a sized free with another size           WRONG_SIZE        the block, 0
 *
 * A block's bytes run up to the next block's 8-byte header. So when a live block fills its space
 * (size % 16 == 8), the first byte of that header is its canary, and a change there is its
 * OVERFLOW. A changed header after a block stops free and realloc of that block too; the fault
 * then names the header's own block (CORRUPT if there is none). The offset is exact when one byte
 * of a header or link changed, and otherwise lies in the same 8 bytes.
 *
 * If the handler returns, the call fails with the fault's kind, or NULL, and the caller's block
 * stays live and unchanged. A fault in that block's own pointer, size, canary or headers changes
 * nothing, so a check goes on reporting it until the bytes are put back. Damage that a call meets
 * elsewhere makes the heap report every damaged header and freed block, retire those freed blocks
 * for good, and rebuild its lists. Later calls work, and never return damaged memory. After that,
 * putting a header's bytes back no longer mends it.
 *
 * Cost. Calls take constant time, plus time linear in the block for wiping, zeroing or copying,
 * and in any held blocks that they merge: at most one for a free and 33 for a request, unless a
 * cap in the options pushes out more. The exceptions are a request that finds no room at once (it
 * merges all held blocks and searches one list), a fault (it walks the heap), and the list options
 * that say so.
 *
 * Threads and interrupts. Heaps share no state. One heap needs the lock hooks if calls on it can
 * overlap. Every call is safe from an interrupt if the hooks mask that interrupt, the fault and
 * growth callbacks are safe there, and the costs above are acceptable. With a mutex or no hooks,
 * no call is safe from an interrupt that can land inside another call on the same heap.
 */
#ifndef PICKET_HEAP_H
#define PICKET_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fault.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct picket_heap picket_heap;

#define PICKET_HEAP_ALIGNMENT 16           /* of every block */
#define PICKET_HEAP_MIN_REGION 256         /* aligned bytes that always make a usable heap */
#define PICKET_HEAP_MAX_REGION 0xFFFFFFF0u /* bytes past this many are left unused */
#define PICKET_HEAP_MAX_LISTS 400

/* Asked to make at least `needed` more bytes usable at `end`, the region's present end. Returns
 * how many it added, or 0. It runs under the lock, and must not call the heap. */
typedef size_t picket_heap_grow(void *end, size_t needed, void *context);

typedef void picket_heap_lock(void *context);

/* All zeros are the defaults, with every defence on. */
typedef struct picket_heap_options {
    /* Keys the tags, canaries and links. 0 takes one from the host; bare metal has none, so pass
     * one there. The first 8 bytes of the aligned region are mixed in, so that successive heaps in
     * the same memory differ: the same secret over the same bytes gives the same heap. */
    uint64_t secret;

    picket_fault_handler *on_fault;
    picket_heap_grow *grow;
    picket_heap_lock *lock; /* give both hooks or neither */
    picket_heap_lock *unlock;
    void *context; /* passed to the four above */

    /* Freed blocks are held back from reuse: at most this many, and at most this many bytes besides
     * the latest, which is held whatever its size. With 0, what is held follows the room that the
     * heap has to spare, which is the fastest. A cap bounds the work of a request with no room. */
    uint32_t quarantine_blocks;
    uint32_t quarantine_bytes;
    /* Caps of zero: freed blocks merge at once, and the next request may get the same address. */
    bool no_quarantine;

    /* Leaves freed contents in place, so that writes after free go mostly unseen, and makes free
     * and alloc take constant time at any size. Held blocks are also rechecked later. */
    bool no_wipe;

    /* Keeps each free list sorted by address, not LIFO. Inserting is linear in the list. */
    bool address_order;

    /* AddressSanitizer and Valgrind, when present, are told which bytes are live, and report a bad
     * access before the heap can. This leaves the region as plain memory to them. */
    bool hide_from_sanitizers;

    /* The number of free lists, at most PICKET_HEAP_MAX_LISTS. 0 scales it with the region. With 1
     * to 3, a request searches its own list by first fit, which is linear in that list. */
    uint16_t lists;
} picket_heap_options;

/* Makes a heap in `memory`, at any alignment, in constant time. `options` may be NULL. Returns NULL
 * if the options are invalid or the region cannot hold the control block and 48 bytes more. */
picket_heap *picket_heap_create(void *memory, size_t size, const picket_heap_options *options);

/* Ends the heap: wipes all that it used, live blocks too, and leaves the memory to the caller. */
void picket_heap_destroy(picket_heap *heap);

/* Adds the `size` bytes that follow the region's end. BAD_ARGUMENT if none can be used. */
picket_status picket_heap_extend(picket_heap *heap, size_t size);

/* These return NULL when nothing fits, or after a fault. A size of 0 gives a unique block. */
void *picket_heap_alloc(picket_heap *heap, size_t size);
void *picket_heap_calloc(picket_heap *heap, size_t count, size_t size);
/* `alignment` is any power of two; anything else gives NULL. It is sure to succeed where a plain
 * request for size + alignment would. */
void *picket_heap_alloc_aligned(picket_heap *heap, size_t alignment, size_t size);

/* Resizes a block: in place if it shrinks, or if merged free memory or unused region follows it.
 * Before it fails, it also slides the block down into free memory on its left.
 * A NULL block is an allocation, and a size of 0 leaves a live block of 0 bytes. NULL always means
 * failure, with the block still live. */
void *picket_heap_realloc(picket_heap *heap, void *block, size_t size);

/* Freeing NULL does nothing. The sized form also checks the size that was requested. */
picket_status picket_heap_free(picket_heap *heap, void *block);
picket_status picket_heap_free_sized(picket_heap *heap, void *block, size_t size);

/* The size requested for a live block, after the checks of free. 0 for NULL or after a fault. */
size_t picket_heap_block_size(picket_heap *heap, const void *block);

/* Sizes of blocks include their headers, so that
 * region_bytes == overhead_bytes + used_bytes + held_bytes + free_bytes + retired_bytes. */
typedef struct picket_heap_stats {
    size_t region_bytes;   /* as given to create, plus extensions; alignment and excess aside */
    size_t overhead_bytes; /* the control block and the sentinel */
    size_t live_blocks;
    size_t requested_bytes; /* by the live blocks */
    size_t used_bytes;      /* taken by the live blocks */
    size_t held_blocks;
    size_t held_bytes;
    size_t free_blocks;   /* as iteration gives them */
    size_t free_bytes;    /* the unused end of the region too */
    size_t retired_bytes; /* given up after damage */
    size_t high_water;    /* bytes of the region that have ever been touched */
} picket_heap_stats;

/* Constant time. */
picket_heap_stats picket_heap_get_stats(const picket_heap *heap);

/* Gives the largest size that alloc would serve without growing, counting held blocks as free.
 * Returns false if not even 0 bytes fit, or on a damaged header. Linear in the number of blocks. */
bool picket_heap_largest_request(const picket_heap *heap, size_t *size);

typedef enum picket_block_state {
    PICKET_BLOCK_LIVE,
    PICKET_BLOCK_HELD,
    PICKET_BLOCK_FREE,
    PICKET_BLOCK_RETIRED,
} picket_block_state;

typedef struct picket_heap_block {
    void *address; /* of the payload; the header is the 8 bytes before it */
    size_t size;   /* requested, if live or held; otherwise the largest request that fits */
    size_t span;   /* from its header to the next one */
    picket_block_state state;
    /* Of a free or held block: its list, and its neighbours there, or NULL. Held lists have their
     * own numbering, run from oldest to newest, and have no `prev`. */
    uint32_t list;
    void *next;
    void *prev;
} picket_heap_block;

/* Returns false to stop. It runs under the lock, and must not call the heap. */
typedef bool picket_heap_visitor(const picket_heap_block *block, void *context);

/* Visits the blocks in address order. The unused end of the region counts as a free block, or as
 * part of the free block before it. A damaged header ends the visit with a fault. */
picket_status picket_heap_iterate(const picket_heap *heap, picket_heap_visitor *visit,
                                  void *context);

/* The walker: checks every invariant, in time linear in the memory used. It returns the first
 * fault, never calls the handler and never writes to the heap. `fault` may be NULL. */
picket_status picket_heap_check(const picket_heap *heap, picket_fault *fault);

/* The position of a check that runs in steps. Start with all zeros. */
typedef struct picket_heap_cursor {
    uint32_t passes; /* complete passes so far; the next step starts another */
    uint32_t private_state[15];
} picket_heap_cursor;

/* Continues a check for `budget` units of work, at least one: a unit is one block, one link, or 256
 * bytes of wiped memory. The heap may be used between steps. A pass that other calls cut into skips
 * the totals, and starts over if its block was merged away; so does the step after a fault. */
picket_status picket_heap_check_step(const picket_heap *heap, picket_heap_cursor *cursor,
                                     size_t budget, picket_fault *fault);

/* Hosted systems only. Maps a region of `size` bytes, rounded up to pages, between guard pages and
 * makes a heap in it. If `max_size` is larger, the heap grows up to that, by at least `size` bytes
 * at a time, and options->grow must be NULL. Returns NULL with errno set on failure. */
picket_heap *picket_heap_map(size_t size, size_t max_size, const picket_heap_options *options);

/* Ends a heap from picket_heap_map and returns its pages. NULL does nothing. */
void picket_heap_unmap(picket_heap *heap);

#ifdef __cplusplus
}
#endif

#endif
