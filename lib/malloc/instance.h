/* The process allocator as an instance: no global state and none of libc's names. All its memory
 * comes from a page source, and each call names the thread context that makes it. The same
 * configuration, addresses and calls give the same results.
 *
 * picket/malloc.h says which fault each misuse gets. In detail:
 *
 * - A small block is a slot of at least size + 2 bytes. The canary is the first 1 to 8 bytes past
 *   the size. The slot's last byte is zero, and is the byte before the next slot. Damage to it is
 *   that next block's UNDERFLOW if that is live, else this block's OVERFLOW or WRITE_AFTER_FREE.
 * - A pointer is judged first, then the canary, then the byte before, then a sized free's claim.
 *   The start of a slot that is not live is a DOUBLE_FREE, even if it was never handed out.
 * - A fault gives the requested size only for a live block. OVERFLOW and UNDERFLOW break the rule
 *   CANARY, and WRITE_AFTER_FREE breaks WIPED.
 * - WRITE_AFTER_FREE names the slot that held the byte. Once an emptied slab has been rebuilt, that
 *   may be a slot of another size, but block + offset is always the first damaged byte. Retiring
 *   takes that slot or, of an emptied slab, its whole unit, with any further damage in it. A call
 *   reports at most one fault. Discarded pages are checked by the walker and before reuse.
 * - A large block is page-aligned. Its canary stops at the guard page. Where a guard was refused,
 *   that page is ordinary memory, and the canary and the byte before are checked in it.
 * - A context's next allocation never returns the block that it just freed, while other memory
 *   exists. That one block stays queued through a trim or a detach, and keeps its slab in use.
 */
#ifndef PICKET_MALLOC_INSTANCE_H
#define PICKET_MALLOC_INSTANCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"
#include "picket/malloc.h"

/* Slabs are runs of units, and units come in segments. A segment starts at a multiple of
 * SEGMENT_BYTES, however few units it has; its state words and guards lie just before and after. */
enum {
    UNIT_SHIFT = 16,
    UNIT_BYTES = 1 << UNIT_SHIFT,
    SEGMENT_UNITS = 64,
    SEGMENT_BYTES = SEGMENT_UNITS * UNIT_BYTES,
    SMALL_LIMIT_MAX = 128 * 1024 - 2,
};

/* Addresses and lengths are multiples of the page size. Every call may fail, changing nothing, and
 * none may change errno. Calls come from several threads if the instance's do. */
typedef struct page_source {
    /* Zeroed pages, placed so that start + lead is a multiple of `alignment`. NULL on failure.
     * Length and alignment may be anything up to PTRDIFF_MAX. */
    void *(*map)(void *context, size_t length, size_t alignment, size_t lead);
    /* Always the whole of one mapping, or what `move` left of it. */
    bool (*unmap)(void *context, void *start, size_t length);
    /* Gives the memory back; the pages stay usable and read as zero. */
    bool (*discard)(void *context, void *start, size_t length);
    /* Forbids or allows access, keeping the contents. Costs the kernel up to two mappings. */
    bool (*protect)(void *context, void *start, size_t length, bool accessible);
    /* Forbids access until unmapped, at no cost in mappings. After one failure, `protect` is used.
     */
    bool (*guard)(void *context, void *start, size_t length);
    /* Optional. Replaces the `new_length` mapped bytes at `to` with the pages at `from`, as many
     * as fit, then zeros, and unmaps `from`. Both are the insides of mappings. */
    bool (*move)(void *context, void *from, size_t length, void *to, size_t new_length);
    /* Optional. A hint that huge pages would pay. */
    void (*prefer_huge)(void *context, void *start, size_t length);
} page_source;

/* Linux's own calls. It ignores the context. */
HIDDEN extern const page_source picket_system_pages;

/* Start from picket_instance_defaults. Each limit's range is given; a wrong one fails creation. */
typedef struct instance_config {
    page_source pages;
    void *pages_context;
    size_t page_size; /* a power of two from the system's own, or 4096, to UNIT_BYTES */
    uint64_t seed;

    picket_fault_handler *on_fault; /* called with no lock held; NULL prints and aborts */
    void *fault_context;
    bool check_sizes;    /* of sized frees */
    size_t memory_limit; /* on the statistics' used_bytes */

    size_t small_limit;         /* larger requests get their own pages: up to SMALL_LIMIT_MAX */
    uint32_t slab_slots;        /* at most this many in a slab: 1 or more */
    uint32_t queue_slots;       /* at most this many in a queue: a power of two, 2 or more */
    uint32_t segment_units;     /* 1 to SEGMENT_UNITS; a segment has more if one slab needs it */
    uint32_t directory_buckets; /* of the table of segments: a power of two */
    uint32_t recheck_period;    /* at most this many allocations between rechecks: 1 or more */
    uint32_t kept_ranges;       /* freed large ranges that are kept, protected: 0 or more */
    size_t idle_limit;          /* idle bytes, or an eighth of the used bytes if that is more */
    size_t mapping_budget;      /* kernel mappings that guards and moves may cost */
    size_t huge_after;          /* bytes of full slabs before any gets huge pages; SIZE_MAX: none */
    uint8_t lane_bytes;         /* of vectors: 16, 32 or 64, and no more than the default */
} instance_config;

typedef struct instance instance;
typedef struct thread_context thread_context;

/* The limits of libpicket-malloc, over picket_system_pages, with a seed of 0. */
HIDDEN instance_config picket_instance_defaults(size_t page_size);

/* NULL if the configuration is wrong or the page source fails. Maps about 64 KiB plus 72 bytes for
 * each directory bucket, and touches one page of it. */
HIDDEN instance *picket_instance_create(const instance_config *config);

/* Unmaps everything, live blocks included. No other call may be running. */
HIDDEN void picket_instance_destroy(instance *heap);

/* A context serves one thread at a time. Attaching reuses a detached one, with its slabs, and
 * returns NULL if memory is refused. Detaching may report a fault, as PICKET_CALL_TRIM. */
HIDDEN thread_context *picket_instance_attach(instance *heap);
HIDDEN void picket_instance_detach(thread_context *thread);

/* Every block reads as zero, so this is calloc too. `alignment` is a power of two; blocks have at
 * least 16. NULL and ENOMEM for a refusal or a fault. Any size may be asked for, 0 included. */
HIDDEN void *picket_instance_alloc(thread_context *thread, size_t size);
HIDDEN void *picket_instance_alloc_aligned(thread_context *thread, size_t alignment, size_t size);

/* As glibc's: a NULL block allocates, and size 0 frees and gives NULL. After a refusal, the block
 * is unchanged. Bytes past the old size read as zero. */
HIDDEN void *picket_instance_realloc(thread_context *thread, void *block, size_t size);

/* These accept NULL. They return the kind of the fault that they reported, if any. An `alignment`
 * of 1 claims nothing; one that is no power of two is wrong. */
HIDDEN picket_status picket_instance_free(thread_context *thread, void *block);
HIDDEN picket_status picket_instance_free_sized(thread_context *thread, void *block,
                                                size_t alignment, size_t size);

/* The requested size; 0 for NULL or after a fault. */
HIDDEN size_t picket_instance_size(thread_context *thread, const void *block);

/* Empties this context's queues and gives back all idle memory. Returns whether there was any. */
HIDDEN bool picket_instance_trim(thread_context *thread);

/* As in picket/malloc.h. A caller who knows that no other call is running passes `alone`, and the
 * walker also matches every queue against the state words. */
HIDDEN picket_status picket_instance_check(instance *heap, bool alone, picket_fault *fault);
HIDDEN picket_malloc_statistics picket_instance_statistics(instance *heap);
HIDDEN void picket_instance_iterate(instance *heap, picket_malloc_visitor *visit, void *context);

/* Takes every lock, as around a fork. The calling thread may still use the heap. Calls nest. */
HIDDEN void picket_instance_freeze(instance *heap);
HIDDEN void picket_instance_thaw(instance *heap);

/* In a forked child, before thawing: detaches every context but `survivor`, which may be NULL. */
HIDDEN void picket_instance_forget_others(instance *heap, const thread_context *survivor);

#endif
