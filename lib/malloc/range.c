/* The table of large ranges, by the address of their block. */
#include "core/canary.h"
#include "malloc/internal.h"

static large_range **bucket_for(const large_table *table, const void *block) {
    return &table->buckets[mix_bits((uintptr_t)block) & (table->bucket_count - 1)];
}

large_range *picket_range_find(const large_table *table, const void *block) {
    large_range *range = *bucket_for(table, block);
    while (range != NULL && range->block != block) {
        range = range->next_in_bucket;
    }
    return range;
}

bool picket_range_was_unmapped(const large_table *table, const void *block) {
    for (size_t i = 0; i < REMEMBERED_UNMAPS; i++) {
        if (table->unmapped[i] == block) {
            return true;
        }
    }
    return false;
}

static void add_to_bucket(large_table *table, large_range *range) {
    large_range **const bucket = bucket_for(table, range->block);
    range->next_in_bucket = *bucket;
    *bucket = range;
}

/* If memory is refused, the chains just grow longer. */
static void grow_table(instance *heap) {
    large_table *const table = &heap->large;
    const size_t old_count = table->bucket_count;
    large_range **const old_buckets = table->buckets;
    const mapping old_memory = table->bucket_memory;
    const size_t bytes = round_up(4 * old_count * sizeof(void *), heap->config.page_size);
    if (!picket_map(heap, &table->bucket_memory, bytes, 0, 0)) {
        return;
    }
    table->buckets = (void *)table->bucket_memory.start;
    table->bucket_count = bytes / sizeof(void *);
    for (size_t i = 0; i < old_count; i++) {
        for (large_range *range = old_buckets[i], *next; range != NULL; range = next) {
            next = range->next_in_bucket;
            add_to_bucket(table, range);
        }
    }
    if (old_memory.start != NULL) {
        picket_unmap(heap, &old_memory);
    }
}

/* `sign` is 1 or -1. */
static void count_range(large_table *table, const large_range *range, size_t sign) {
    if (range->state == RANGE_LIVE) {
        table->live_count += sign;
        table->live_bytes += sign * range->size;
    } else if (range->state == RANGE_KEPT) {
        table->kept_count += sign;
        STORE(table->kept_bytes, LOAD(table->kept_bytes) + sign * range->touched_bytes);
    }
}

void picket_range_set_state(instance *heap, large_range *range, range_state state) {
    large_table *const table = &heap->large;
    count_range(table, range, SIZE_MAX);
    list_remove(&range->by_state);
    range->state = state;
    count_range(table, range, 1);
    if (state != RANGE_BUSY) {
        list_push(&table->ranges[state], &range->by_state);
    }
}

large_range *picket_range_new(instance *heap) {
    large_table *const table = &heap->large;
    picket_lock(heap, &table->lock);
    if (table->live_count >= 2 * table->bucket_count) {
        grow_table(heap);
    }
    large_range *range = table->spare_records;
    if (range != NULL) {
        table->spare_records = range->next_in_bucket;
    } else {
        range = picket_new_record(heap, sizeof *range);
    }
    picket_unlock(heap, &table->lock);
    if (range != NULL) {
        *range = (large_range){.state = RANGE_BUSY};
    }
    return range;
}

static void remove_from_table(large_table *table, large_range *range) {
    if (range->block != NULL) {
        large_range **from = bucket_for(table, range->block);
        while (*from != range) {
            from = &(*from)->next_in_bucket;
        }
        *from = range->next_in_bucket;
        table->unmapped[table->unmap_count++ % REMEMBERED_UNMAPS] = range->block;
    }
}

void picket_range_set_block(instance *heap, large_range *range, unsigned char *block) {
    large_table *const table = &heap->large;
    picket_lock(heap, &table->lock);
    remove_from_table(table, range);
    range->block = block;
    if (block != NULL) {
        add_to_bucket(table, range);
    }
    picket_unlock(heap, &table->lock);
}

static void spare_record(large_table *table, large_range *range) {
    range->next_in_bucket = table->spare_records;
    table->spare_records = range;
}

void picket_range_delete(instance *heap, large_range *range) {
    picket_lock(heap, &heap->large.lock);
    spare_record(&heap->large, range);
    picket_unlock(heap, &heap->large.lock);
}

void picket_ranges_unmap_all(instance *heap, range_state state) {
    large_table *const table = &heap->large;
    picket_lock(heap, &table->lock);
    for (list_link *link = table->ranges[state], *next; link != NULL; link = next) {
        next = link->next;
        large_range *const range = LIST_ITEM(link, large_range, by_state);
        if (picket_unmap(heap, &range->memory)) {
            picket_range_set_state(heap, range, RANGE_BUSY);
            remove_from_table(table, range);
            spare_record(table, range);
        }
    }
    picket_unlock(heap, &table->lock);
}
