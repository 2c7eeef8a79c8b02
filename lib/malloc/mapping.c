/* Memory from the page source: fenced mappings, memory for records, and the budgets. */
#include "malloc/internal.h"

enum {
    PROTECT_COST = 2, /* splitting a mapping in the middle makes two more */
    MOVE_COST = 2,    /* moved pages merge with neither neighbour */
    CHUNK_BYTES_MAX = 1024 * 1024,
};

/* Adds to a total unless that would pass the limit. */
static bool add_within(_Atomic size_t *total, size_t amount, size_t limit) {
    size_t before = LOAD(*total);
    do {
        if (amount > limit - before) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(total, &before, before + amount));
    return true;
}

bool picket_charge(instance *heap, size_t bytes) {
    if (!add_within(&heap->used_bytes, bytes, heap->config.memory_limit)) {
        return false;
    }
    const size_t used = LOAD(heap->used_bytes);
    size_t peak = LOAD(heap->peak_used_bytes);
    while (used > peak && !atomic_compare_exchange_weak(&heap->peak_used_bytes, &peak, used)) {
    }
    return true;
}

void picket_refund(instance *heap, size_t bytes) {
    heap->used_bytes -= bytes;
}

static bool spend_mappings(instance *heap, mapping *memory, uint8_t cost) {
    if (!add_within(&heap->mapping_cost, cost, heap->config.mapping_budget)) {
        return false;
    }
    memory->cost = (uint8_t)(memory->cost + cost);
    return true;
}

bool picket_guard_page(instance *heap, mapping *memory, unsigned char *page) {
    const instance_config *const config = &heap->config;
    if (!LOAD(heap->light_guards_refused)) {
        if (config->pages.guard(config->pages_context, page, config->page_size)) {
            return true;
        }
        STORE(heap->light_guards_refused, true);
    }
    return spend_mappings(heap, memory, PROTECT_COST) &&
           config->pages.protect(config->pages_context, page, config->page_size, false);
}

bool picket_map(instance *heap, mapping *memory, size_t length, size_t alignment, size_t lead) {
    const instance_config *const config = &heap->config;
    const size_t page = config->page_size;
    unsigned char *const fence = config->pages.map(config->pages_context, length + 2 * page,
                                                   larger(alignment, page), lead + page);
    if (fence == NULL) {
        return false;
    }
    heap->mapped_bytes += length + 2 * page;
    *memory = (mapping){.start = fence + page, .length = length};
    const bool costly = LOAD(heap->light_guards_refused);
    memory->front_guarded = picket_guard_page(heap, memory, fence);
    memory->back_guarded = picket_guard_page(heap, memory, memory->start + length);
    memory->has_costly_guards = costly && memory->front_guarded && memory->back_guarded;
    return true;
}

static void forget_mapping(instance *heap, const mapping *memory) {
    heap->mapped_bytes -= memory->length + 2 * heap->config.page_size;
    heap->mapping_cost -= memory->cost;
}

bool picket_unmap(instance *heap, const mapping *memory) {
    const instance_config *const config = &heap->config;
    const size_t page = config->page_size;
    if (!config->pages.unmap(config->pages_context, memory->start - page,
                             memory->length + 2 * page)) {
        return false;
    }
    forget_mapping(heap, memory);
    return true;
}

bool picket_discard(const instance *heap, unsigned char *start, size_t length) {
    return heap->config.pages.discard(heap->config.pages_context, start, length);
}

void picket_prefer_huge(instance *heap, const mapping *memory) {
    const instance_config *const config = &heap->config;
    const size_t page = config->page_size;
    if (config->pages.prefer_huge != NULL) {
        /* With the fences, or the kernel would split the mapping in three. */
        config->pages.prefer_huge(config->pages_context, memory->start - page,
                                  memory->length + 2 * page);
    }
}

bool picket_move(instance *heap, const mapping *from, mapping *to) {
    const instance_config *const config = &heap->config;
    const size_t page = config->page_size;
    if (config->pages.move == NULL || !spend_mappings(heap, to, MOVE_COST) ||
        !config->pages.move(config->pages_context, from->start, from->length, to->start,
                            to->length)) {
        return false;
    }
    /* One fence at a time: another thread may already have mapped the hole between them. */
    config->pages.unmap(config->pages_context, from->start - page, page);
    config->pages.unmap(config->pages_context, from->start + from->length, page);
    forget_mapping(heap, from);
    return true;
}

static bool add_chunk(instance *heap, size_t size) {
    const size_t header = round_up(sizeof(record_chunk), CACHE_LINE);
    const size_t page = heap->config.page_size;
    const size_t least = round_up(header + size, page);
    const size_t wanted =
        larger(least, smaller(round_up(2 * heap->chunk_length, page), CHUNK_BYTES_MAX));
    mapping memory;
    if (!picket_map(heap, &memory, wanted, 0, 0) && !picket_map(heap, &memory, least, 0, 0)) {
        return false;
    }
    record_chunk *const chunk = (void *)memory.start;
    *chunk = (record_chunk){heap->chunk, memory};
    heap->chunk = chunk;
    heap->chunk_used = header;
    heap->chunk_length = memory.length;
    return true;
}

void *picket_new_record(instance *heap, size_t size) {
    size = round_up(size, CACHE_LINE);
    void *record = NULL;
    picket_lock(heap, &heap->records_lock);
    if (size <= heap->chunk_length - heap->chunk_used || add_chunk(heap, size)) {
        record = heap->chunk->memory.start + heap->chunk_used;
        heap->chunk_used += size;
        /* Most are read first, and a new page would then fault twice. */
        for (size_t at = 0; at < size; at += heap->config.page_size) {
            ((volatile unsigned char *)record)[size - 1 - at] = 0;
        }
    }
    picket_unlock(heap, &heap->records_lock);
    return record;
}
