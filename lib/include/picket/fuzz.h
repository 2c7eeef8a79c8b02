/* Puts any allocator under picket's fuzzer: fill in a picket_subject and name it
 * picket_fuzz_subject.
 *
 * Each input makes a fresh allocator, drives it, and compares it with a model that knows every live
 * block's address, size and contents. Calls come from one thread. An input must replay alone, so
 * `create` resets any global state, and takes its randomness from the setup's secret.
 */
#ifndef PICKET_FUZZ_H
#define PICKET_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fault.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Valid until the allocator is destroyed. */
typedef struct picket_fuzz_setup {
    /* The memory to manage. It is dirty, and aligned as the subject asks. */
    void *memory;
    size_t size;
    uint64_t secret;
    /* Call this with `context` on catching misuse, then fail the call. The fault may be NULL. */
    picket_fault_handler *on_fault;
    void *context;
} picket_fuzz_setup;

/* What an allocator promises beyond correct blocks. Misuse is tried only where it is claimed. */
typedef enum picket_claim {
    PICKET_CATCHES_DOUBLE_FREE = 1 << 0,     /* at that call */
    PICKET_CATCHES_INVALID_POINTER = 1 << 1, /* interior, misaligned or foreign; at that call */
    PICKET_CATCHES_WRONG_SIZE = 1 << 2,      /* at the sized free */
    PICKET_CATCHES_OVERFLOW = 1 << 3,        /* the first byte past the size; at free and realloc */
    PICKET_CATCHES_UNDERFLOW = 1 << 4,       /* the byte before the block; at free and realloc */
    PICKET_CATCHES_WRITE_AFTER_FREE = 1 << 5, /* before the byte is handed out again */
    PICKET_WIPES = 1 << 6,                    /* freed contents cannot be read */
    PICKET_MERGES = 1 << 7, /* once all is freed, it serves a third of its memory in one block */
} picket_claim;

typedef struct picket_subject {
    /* Required. `create` returns the `self` of the other calls, or NULL if the memory is too small.
     * An allocator with global state returns any other pointer. A request may be of any size up to
     * SIZE_MAX, and may be refused with NULL. */
    void *(*create)(const picket_fuzz_setup *setup);
    void *(*alloc)(void *self, size_t size);
    void (*free)(void *self, void *block);

    /* Optional. Operations that need a missing call are left out. */
    void (*destroy)(void *self);
    void *(*calloc)(void *self, size_t count, size_t size);
    void *(*alloc_aligned)(void *self, size_t alignment, size_t size); /* a power of two */
    void *(*realloc)(void *self, void *block, size_t size); /* NULL for size 0 means freed */
    void (*free_sized)(void *self, void *block, size_t size);
    size_t (*block_size)(void *self, void *block); /* at least the size requested */
    /* Its own checker, run after every operation: PICKET_OK, or any other status if the heap is
     * broken. It need not fill in the fault. */
    picket_status (*check)(void *self, picket_fault *fault);

    size_t alignment;        /* of every block; 0 is that of a pointer */
    size_t memory_alignment; /* that `create` needs; 0 is 16, and 1 tries every address */
    size_t min_memory;       /* `create` gets at least this many bytes */
    bool own_memory;         /* blocks come from elsewhere than the setup's memory */
    unsigned claims;         /* picket_claim bits */

    const struct script_engine *engine; /* the further calls of picket's own engines; leave NULL */
} picket_subject;

/* The adapter defines this. */
extern const picket_subject picket_fuzz_subject;

#ifdef __cplusplus
}
#endif

#endif
