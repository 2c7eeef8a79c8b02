/* An instance's life, its thread contexts, and what concerns it as a whole. */
#include "core/canary.h"
#include "core/port.h"
#include "malloc/internal.h"
#include "malloc/paths/paths.h"

enum {
    FIRST_RECORD_BYTES = 64 * 1024,
    IDLE_SHARE = 8,
    PEAK_SHARE = 16,
    PEAK_SLACK_BYTES = 1024 * 1024,
};

instance_config picket_instance_defaults(size_t page_size) {
    return (instance_config){
        .pages = picket_system_pages,
        .page_size = page_size,
        .check_sizes = true,
        .memory_limit = SIZE_MAX,
        .small_limit = SMALL_LIMIT_MAX,
        .slab_slots = UINT32_MAX,
        .queue_slots = 1024,
        .segment_units = SEGMENT_UNITS,
        .directory_buckets = 16384,
        .recheck_period = UINT32_MAX,
        .kept_ranges = 32,
        .idle_limit = 32 * 1024 * 1024,
        .mapping_budget = 32768, /* half of Linux's default vm.max_map_count */
        .lane_bytes = picket_widest_lanes(),
        .huge_after = 1024 * 1024,
    };
}

static bool is_valid(const instance_config *config) {
    return is_power_of_two(config->page_size) && config->page_size >= SLAB_ALIGNMENT_MAX &&
           config->page_size <= UNIT_BYTES && config->small_limit <= SMALL_LIMIT_MAX &&
           config->slab_slots >= 1 && is_power_of_two(config->queue_slots) &&
           config->queue_slots >= 2 && config->segment_units >= 1 &&
           config->segment_units <= SEGMENT_UNITS && is_power_of_two(config->directory_buckets) &&
           config->recheck_period >= 1 && is_power_of_two(config->lane_bytes) &&
           config->lane_bytes >= 16 && config->lane_bytes <= picket_widest_lanes();
}

/* The first mapping holds a chunk's header, the instance, room for records, the directory and the
 * view table. */
typedef struct first_chunk {
    record_chunk chunk;
    instance heap;
} first_chunk;

instance *picket_instance_create(const instance_config *config) {
    if (!is_valid(config)) {
        return NULL;
    }
    const size_t directory_bytes = round_up(config->directory_buckets * sizeof(void *), CACHE_LINE);
    const size_t record_bytes = round_up(FIRST_RECORD_BYTES + directory_bytes, config->page_size);
    const size_t view_count = larger(config->directory_buckets, SEGMENT_UNITS);
    const size_t view_bytes = round_up(view_count * sizeof(slab_view), config->page_size);
    instance draft = {.config = *config};
    mapping memory;
    if (!picket_map(&draft, &memory, record_bytes + view_bytes, 0, 0)) {
        return NULL;
    }
    first_chunk *const first = (void *)memory.start;
    first->chunk.memory = memory;
    instance *const heap = &first->heap;
    *heap = draft;
    heap->chunk = &first->chunk;
    heap->chunk_used = sizeof *first;
    heap->chunk_length = record_bytes - directory_bytes;
    heap->directory = (void *)(memory.start + heap->chunk_length);
    heap->view_table = (void *)(memory.start + record_bytes);
    heap->view_count = view_count;
    heap->canary_key = mix_bits(config->seed + 1);
    heap->large.buckets = heap->large.first_buckets;
    heap->large.bucket_count = FIRST_LARGE_BUCKETS;
    pthread_mutex_init(&heap->registry_lock, NULL);
    pthread_mutex_init(&heap->records_lock, NULL);
    pthread_mutex_init(&heap->pool.lock, NULL);
    pthread_mutex_init(&heap->large.lock, NULL);
    return heap;
}

void picket_instance_destroy(instance *heap) {
    for (range_state state = 0; state < RANGE_BUSY; state++) {
        picket_ranges_unmap_all(heap, state);
    }
    if (heap->large.bucket_memory.start != NULL) {
        picket_unmap(heap, &heap->large.bucket_memory);
    }
    for (const segment *home = heap->pool.segments; home != NULL; home = home->next) {
        if (home->units != NULL) {
            picket_unmap(heap, &home->memory);
        }
    }
    instance last = {.config = heap->config};
    for (const record_chunk *chunk = heap->chunk; chunk != NULL;) {
        const record_chunk copy = *chunk;
        picket_unmap(&last, &copy.memory);
        chunk = copy.previous;
    }
}

static thread_context *new_context(instance *heap) {
    thread_context *const thread = picket_new_record(heap, sizeof *thread);
    if (thread == NULL) {
        return NULL;
    }
    thread->view_table = heap->view_table;
    thread->view_mask = (heap->view_count - 1) * sizeof(slab_view);
    thread->canary_key = heap->canary_key;
    thread->small_limit = heap->config.small_limit;
    thread->short_limit = smaller(thread->small_limit, SHORT_SLOT_MAX - SLOT_OVERHEAD);
    thread->medium_limit = smaller(thread->small_limit, MEDIUM_SLOT_MAX - SLOT_OVERHEAD);
    thread->lane_bytes = heap->config.lane_bytes;
    thread->heap = heap;
    thread->next = LOAD(heap->threads);
    thread->id = thread->next != NULL ? (uint16_t)(thread->next->id + 1) : 0;
    thread->random = mix_bits(mix_bits(~heap->config.seed) + thread->id);
    pthread_mutex_init(&thread->lock, NULL);
    if (picket_is_frozen_here(heap)) {
        (void)pthread_mutex_trylock(&thread->lock); /* for the thaw to unlock */
    }
    RELEASE(heap->threads, thread);
    return thread;
}

thread_context *picket_instance_attach(instance *heap) {
    picket_lock(heap, &heap->registry_lock);
    thread_context *thread = heap->detached;
    if (thread != NULL) {
        heap->detached = thread->next_detached;
    } else {
        thread = new_context(heap);
    }
    if (thread != NULL) {
        STORE(thread->attached, true);
        heap->thread_count++;
    }
    picket_unlock(heap, &heap->registry_lock);
    return thread;
}

static void shelve_context(instance *heap, thread_context *thread) {
    STORE(thread->attached, false);
    thread->next_detached = heap->detached;
    heap->detached = thread;
    heap->thread_count--;
}

void picket_instance_detach(thread_context *thread) {
    instance *const heap = thread->heap;
    picket_queues_flush(thread, thread->last_freed);
    picket_limit_idle(thread);
    picket_report(thread, PICKET_CALL_TRIM);
    picket_lock(heap, &heap->registry_lock);
    shelve_context(heap, thread);
    picket_unlock(heap, &heap->registry_lock);
}

/* Their queues stay full, so that a child which only execs copies few pages. A queue is sound at
 * every instant: at worst, a slot that was on its way in or out is lost. */
void picket_instance_forget_others(instance *heap, const thread_context *survivor) {
    for (thread_context *thread = LOAD(heap->threads); thread != NULL; thread = thread->next) {
        if (thread != survivor && LOAD(thread->attached)) {
            thread->fault.kind = PICKET_OK;
            shelve_context(heap, thread);
        }
    }
}

picket_status picket_report(thread_context *thread, picket_call call) {
    if (LIKELY(!has_fault(thread))) {
        return PICKET_OK;
    }
    picket_fault fault = thread->fault;
    fault.call = call;
    thread->fault.kind = PICKET_OK;
    const instance_config *const config = &thread->heap->config;
    if (config->on_fault == NULL) {
        picket_port_fail(&fault);
    }
    config->on_fault(&fault, config->fault_context);
    return fault.kind;
}

static size_t idle_bytes(const instance *heap) {
    return LOAD(heap->pool.idle_bytes) + LOAD(heap->large.kept_bytes);
}

/* Idle memory must also add little to the peak: a heap that grows past it first gives that back. */
size_t picket_idle_limit(const instance *heap) {
    const size_t used = LOAD(heap->used_bytes);
    const size_t peak = larger(LOAD(heap->peak_used_bytes), used);
    return smaller(larger(heap->config.idle_limit, used / IDLE_SHARE),
                   peak - used + larger(peak / PEAK_SHARE, PEAK_SLACK_BYTES));
}

/* Each kind of idle memory may have what the other leaves, and half in any case. */
static size_t share_of(size_t limit, size_t other_kind) {
    return limit - smaller(other_kind, limit / 2);
}

void picket_limit_kept(instance *heap) {
    const size_t share = share_of(picket_idle_limit(heap), LOAD(heap->pool.idle_bytes));
    if (LOAD(heap->large.kept_bytes) > share) {
        picket_large_shrink(heap, share);
    }
}

void picket_limit_idle(thread_context *thread) {
    instance *const heap = thread->heap;
    const size_t limit = picket_idle_limit(heap);
    if (idle_bytes(heap) > limit) {
        picket_limit_kept(heap);
        picket_pool_shrink(heap, limit - smaller(LOAD(heap->large.kept_bytes), limit),
                           &thread->fault);
    }
}

bool picket_release_idle(thread_context *thread, const void *spared) {
    instance *const heap = thread->heap;
    picket_queues_flush(thread, spared);
    const size_t before = idle_bytes(heap);
    picket_large_shrink(heap, 0);
    picket_ranges_unmap_all(heap, RANGE_STRANDED);
    picket_pool_shrink(heap, 0, &thread->fault);
    return idle_bytes(heap) < before;
}

bool picket_instance_trim(thread_context *thread) {
    const bool released = picket_release_idle(thread, thread->last_freed);
    picket_report(thread, PICKET_CALL_TRIM);
    return released;
}

picket_malloc_statistics picket_instance_statistics(instance *heap) {
    picket_malloc_statistics totals = {
        .used_bytes = LOAD(heap->used_bytes),
        .peak_used_bytes = LOAD(heap->peak_used_bytes),
        .idle_bytes = idle_bytes(heap),
        .mapped_bytes = LOAD(heap->mapped_bytes),
    };
    picket_lock(heap, &heap->registry_lock);
    totals.threads = heap->thread_count;
    picket_unlock(heap, &heap->registry_lock);
    for (const thread_context *thread = ACQUIRE(heap->threads); thread != NULL;
         thread = thread->next) {
        totals.live_blocks += LOAD(thread->taken_slots);
        totals.live_bytes += LOAD(thread->taken_bytes);
        for (size_class class_id = 0; class_id <= class_for_request(thread->small_limit);
             class_id++) {
            const uint32_t queued = queue_length(&thread->queues[class_id][QUEUE_OWN]) +
                                    queue_length(&thread->queues[class_id][QUEUE_FOREIGN]);
            totals.live_blocks -= (size_t)(int32_t)queued;
            totals.live_bytes -= (size_t)(int32_t)queued * class_slot_size(class_id);
        }
    }
    /* Sums that were read while threads ran can dip below zero. */
    if (totals.live_blocks > PTRDIFF_MAX || totals.live_bytes > PTRDIFF_MAX) {
        totals.live_blocks = totals.live_bytes = 0;
    }
    picket_lock(heap, &heap->large.lock);
    totals.large_blocks = heap->large.live_count;
    totals.large_bytes = heap->large.live_bytes;
    picket_unlock(heap, &heap->large.lock);
    totals.live_blocks += totals.large_blocks;
    totals.live_bytes += totals.large_bytes;
    return totals;
}
