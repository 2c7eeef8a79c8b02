/* The process allocator: what libpicket-malloc offers beyond libc's and C++'s own calls.
 *
 * Faults. A call that finds misuse gives a picket_fault to the handler. The default handler prints
 * it and aborts.
 *
 *   Misuse                              Kind              block, offset         Found by
 *   a byte just past the requested size OVERFLOW          the block, the byte   (1)
 *   the byte before a live block        UNDERFLOW         the block, -1         (1)
 *   any call on a freed block           DOUBLE_FREE       the pointer, 0        that call (2)
 *   any other pointer                   INVALID_POINTER   the pointer, 0        that call
 *   a write to a freed small block      WRITE_AFTER_FREE  the block, the byte   (3)
 *   a sized free with another size, or  WRONG_SIZE        the block, 0          that call
 *     an alignment that the block lacks
 *
 *   (1) free, realloc, malloc_usable_size and a check. Up to 8 bytes past the size are watched.
 *   (2) INVALID_POINTER once its memory has gone to another size or back to the system.
 *   (3) A check; the allocation that would reuse it; any call that would discard its pages; and
 *       within 500 allocations or 256 KiB of that size. The fault's size is PICKET_SIZE_UNKNOWN.
 *
 * Blocks above 131070 bytes, or aligned to more than 4096, are large: they start at a guard page,
 * and are protected or unmapped once freed. An access there raises SIGSEGV instead.
 *
 * If the handler returns, a fault in the caller's own pointer, size or canary fails the call and
 * changes nothing: the block stays live, and checks go on reporting it until the bytes are put
 * back. Damaged freed memory is reported once and retired for good; an allocation that meets it
 * returns NULL, and a free that meets it still frees its own block.
 *
 * Every function here may be called from any thread at any time, but not from a signal handler.
 */
#ifndef PICKET_MALLOC_H
#define PICKET_MALLOC_H

#include <stdbool.h>
#include <stddef.h>

#include "fault.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Replaces the fault handler; NULL restores the default. The handler runs on the thread that found
 * the fault, with no lock held, and may allocate. */
void picket_malloc_set_fault_handler(picket_fault_handler *handler, void *context);

/* The walker: checks every block and invariant, in time linear in the memory used. It returns the
 * first fault, never calls the handler and never changes the heap. `fault` may be NULL. Other
 * threads run on until they need a lock; a block that they change under the walk is skipped. */
picket_status picket_malloc_check(picket_fault *fault);

typedef struct picket_malloc_statistics {
    size_t live_blocks;
    size_t live_bytes;      /* small blocks count as their whole slots, large ones as requested */
    size_t large_blocks;    /* those of the live blocks that have their own pages */
    size_t large_bytes;     /* and their share of the live bytes */
    size_t used_bytes;      /* slabs and large ranges in use: what memory_limit caps */
    size_t peak_used_bytes; /* the most that ever was */
    size_t idle_bytes;      /* empty, but kept from the system for reuse */
    size_t mapped_bytes;    /* address space, with guards and the heap's own records */
    size_t threads;         /* that now have a context */
} picket_malloc_statistics;

/* Takes time linear in the threads, whatever the number of blocks. The figures are exact if no
 * other thread is in a call. */
picket_malloc_statistics picket_malloc_get_statistics(void);

/* Gets a live block and its requested size, and returns whether to go on. It may allocate, as stdio
 * does, but may free only what it allocated, and must not wait for another thread. */
typedef bool picket_malloc_visitor(void *block, size_t size, void *context);

/* Visits each live block once, in no set order. Blocks that are allocated or freed meanwhile may be
 * visited or not. */
void picket_malloc_iterate(picket_malloc_visitor *visit, void *context);

/* C23's sized frees, which older C libraries do not declare. */
#if defined(__cplusplus) && __cplusplus >= 201103L
#define PICKET_NOEXCEPT noexcept
#else
#define PICKET_NOEXCEPT
#endif
void free_sized(void *block, size_t size) PICKET_NOEXCEPT;
void free_aligned_sized(void *block, size_t alignment, size_t size) PICKET_NOEXCEPT;

#ifdef __cplusplus
}
#endif

#endif
