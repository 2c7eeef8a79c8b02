/* What the engine's files ask of each other, lowest layer first. A function that takes a `fault`
 * fills in all but its call, and leaves an earlier fault alone by doing no work that could find
 * another. */
#ifndef PICKET_MALLOC_INTERNAL_H
#define PICKET_MALLOC_INTERNAL_H

#include "malloc/layout.h"

/* lock.c. These do nothing on a thread that has frozen the heap. */
HIDDEN void picket_lock(instance *heap, pthread_mutex_t *lock);
HIDDEN bool picket_try_lock(instance *heap, pthread_mutex_t *lock);
HIDDEN void picket_unlock(instance *heap, pthread_mutex_t *lock);
HIDDEN bool picket_is_frozen_here(instance *heap);

/* mapping.c */
HIDDEN bool picket_map(instance *heap, mapping *memory, size_t length, size_t alignment,
                       size_t lead);
HIDDEN bool picket_unmap(instance *heap, const mapping *memory);
HIDDEN bool picket_guard_page(instance *heap, mapping *memory, unsigned char *page);
HIDDEN bool picket_discard(const instance *heap, unsigned char *start, size_t length);
HIDDEN void picket_prefer_huge(instance *heap, const mapping *memory);
/* Moves the pages of `from` to the start of `to`, and on success unmaps what is left of `from`. */
HIDDEN bool picket_move(instance *heap, const mapping *from, mapping *to);
/* Zeroed and aligned to a cache line. */
HIDDEN void *picket_new_record(instance *heap, size_t size);
/* Counts bytes as used, unless that would pass the memory limit. */
HIDDEN bool picket_charge(instance *heap, size_t bytes);
HIDDEN void picket_refund(instance *heap, size_t bytes);

/* inspect.c */
HIDDEN picket_fault picket_bad_pointer(picket_status kind, const void *pointer);
HIDDEN picket_fault picket_damage(picket_status kind, const void *block, size_t size,
                                  ptrdiff_t offset);
/* Whether a slot is intact. These may run beside a thread that is changing it, and are then wrong.
 */
HIDDEN bool picket_inspect_live(uint64_t key, const slab_view *view, size_t index, uint16_t slack,
                                picket_fault *fault);
HIDDEN bool picket_inspect_slot(const slab_view *view, size_t index, picket_fault *fault);
/* The same for memory that is in no slot now. */
HIDDEN bool picket_inspect_unused(const slab_view *view, const unsigned char *start, size_t length,
                                  picket_fault *fault);
/* The same for any thread's queue, from position `from`. Needs the pool's lock; is never wrong. */
HIDDEN bool picket_inspect_queue(const instance *heap, const queue *ring, uint32_t from,
                                 picket_fault *fault);
HIDDEN void picket_retire(const slab_view *view, size_t index);

/* huge.c */
/* A slab has been carved to its end, on memory that was fresh. */
HIDDEN void picket_note_filled(thread_context *thread, const slab *filled);
HIDDEN page_kind picket_pages_for_slab(thread_context *thread, size_class class_id, size_t bytes);

/* races.c */
/* Comes before the thread marks any slot of a slab that it has made or adopted. */
HIDDEN void picket_note_new_owner(thread_context *thread, const slab *owned);
/* Whether an own queue has an entry in a segment that has no slab. Needs the pool's lock. */
HIDDEN bool picket_is_pointed_into(const instance *heap, const segment *home);

/* pool.c */
/* An unformatted slab: its segment, unit count, dirty bytes and first view's states are set. */
HIDDEN slab *picket_units_take(instance *heap, unsigned unit_count, size_t slot_count,
                               page_kind pages, picket_fault *fault);
HIDDEN void picket_pool_give(instance *heap, slab *empty);
HIDDEN void picket_pool_recheck(instance *heap, picket_fault *fault);
/* Discards idle units until at most `keep` bytes are left. */
HIDDEN void picket_pool_shrink(instance *heap, size_t keep, picket_fault *fault);
HIDDEN unsigned picket_longest_run(uint64_t units);

/* slab.c. The caller holds the lock of the context or of the slab's owner. */
/* Marks up to `wanted` slots as queued, and gets more slabs to reach `needed`. If `urgent`, any
 * context gives them up. */
HIDDEN size_t picket_slabs_take(thread_context *thread, size_class class_id, queue_entry *taken,
                                size_t needed, size_t wanted, bool urgent);
/* Accounts for slots that the caller has set FREE, and releases the slab if it is empty. */
HIDDEN void picket_slab_give(slab *owned, size_t count, uint64_t stripes);
HIDDEN void picket_slabs_recheck(thread_context *owner, size_class class_id, picket_fault *fault);

/* queue.c. These leave any fault in the context. */
HIDDEN bool picket_queue_open(thread_context *thread, size_class class_id, queue_kind kind);
HIDDEN void picket_queue_refill(thread_context *thread, size_class class_id, bool urgent);
HIDDEN void picket_queue_make_room(thread_context *thread, size_class class_id, queue_kind kind);
/* Empties every queue, but for the block `spared`. */
HIDDEN void picket_queues_flush(thread_context *thread, const void *spared);
/* Sends one wiped slot home, past any queue. */
HIDDEN void picket_send_home(thread_context *thread, const queue_entry *entry);
/* Forgets the oldest entry, which is retired or belongs to another queue. */
HIDDEN void picket_queue_drop(thread_context *thread, queue *ring);

/* recheck.c */
HIDDEN void picket_recheck(thread_context *thread, size_class class_id);
HIDDEN uint32_t picket_recheck_period(const instance *heap, size_t slot_size);

/* range.c: the table of large ranges. The caller holds its lock. */
HIDDEN large_range *picket_range_find(const large_table *table, const void *block);
HIDDEN bool picket_range_was_unmapped(const large_table *table, const void *block);
HIDDEN void picket_range_set_state(instance *heap, large_range *range, range_state state);
/* These take the lock themselves. A new record is BUSY, and enters the table with its block. */
HIDDEN large_range *picket_range_new(instance *heap);
HIDDEN void picket_range_set_block(instance *heap, large_range *range, unsigned char *block);
HIDDEN void picket_range_delete(instance *heap, large_range *range);
HIDDEN void picket_ranges_unmap_all(instance *heap, range_state state);

/* large.c. These leave any fault in the context. */
typedef struct large_request {
    size_t size;
    size_t alignment;
    bool growing; /* leave room for more */
    bool flush;   /* end as near the guard page as the alignment allows */
} large_request;
HIDDEN void *picket_large_alloc(thread_context *thread, const large_request *request);
/* Whether the block is a live large one, and intact. Given `claimed`, its range becomes BUSY. */
HIDDEN bool picket_large_gate(thread_context *thread, const void *block, size_t *size,
                              large_range **claimed);
/* The same, giving the claimed range or NULL. */
HIDDEN large_range *picket_large_claim(thread_context *thread, const void *block);
HIDDEN void picket_large_unclaim(instance *heap, large_range *range);
HIDDEN void picket_large_free(thread_context *thread, large_range *range);
/* Resizes without copying, where that can be done, and then unclaims. Else NULL. */
HIDDEN void *picket_large_resize(thread_context *thread, large_range *range, size_t size);
HIDDEN bool picket_large_inspect(const instance *heap, const large_range *range,
                                 picket_fault *fault);
/* Unmaps kept ranges until at most `keep` bytes are left. */
HIDDEN void picket_large_shrink(instance *heap, size_t keep);
/* After a refusal: if the process is out of mappings, frees those that live blocks' guards take. */
HIDDEN void picket_large_give_up_guards(instance *heap);

/* instance.c */
HIDDEN size_t picket_idle_limit(const instance *heap);
/* Gives back what idle memory is over the limit: kept ranges alone, or all kinds. */
HIDDEN void picket_limit_kept(instance *heap);
HIDDEN void picket_limit_idle(thread_context *thread);
/* Gives back all idle memory, and returns whether there was any. */
HIDDEN bool picket_release_idle(thread_context *thread, const void *spared);
/* The one way out for faults: hands the context's fault, if any, to the handler. */
HIDDEN picket_status picket_report(thread_context *thread, picket_call call);

/* calls.c. A block of any size on pages of its own, against the guard page after it. */
HIDDEN void *picket_instance_alloc_guarded(thread_context *thread, size_t alignment, size_t size);

#endif
