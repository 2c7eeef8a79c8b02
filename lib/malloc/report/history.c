#include "malloc/report/history.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/canary.h"
#include "malloc/internal.h"

enum {
    SITE_BUCKETS = 1 << 17,
    FIRST_CAPACITY = 1 << 10,
    REMEMBERED_MOMENTS = 1 << 20, /* a freed block's record lasts this long, or until its reuse */
};

/* Open addressing. Records leave only when the table is rebuilt. */
typedef struct record_table {
    mapping memory;
    block_record *records;
    size_t capacity; /* 0 or a power of two */
    size_t count;
} record_table;

static struct {
    instance *heap;
    site **sites;
    record_table table;
    _Atomic moment clock;
} history;

static void lock(void) {
    picket_lock(history.heap, &history.heap->large.lock);
}

static void unlock(void) {
    picket_unlock(history.heap, &history.heap->large.lock);
}

void picket_history_start(instance *heap) {
    history.sites = picket_new_record(heap, SITE_BUCKETS * sizeof(void *));
    history.heap = heap;
}

static site *site_for(const call_stack *stack) {
    uint64_t hash = 0;
    for (size_t i = 0; i < stack->depth; i++) {
        hash = mix_bits(hash + stack->frames[i]);
    }
    const size_t bytes = stack->depth * sizeof stack->frames[0];
    site **const bucket = &history.sites[hash % SITE_BUCKETS];
    lock();
    site *found = *bucket;
    while (found != NULL && (found->hash != hash || found->depth != stack->depth ||
                             memcmp(found->frames, stack->frames, bytes) != 0)) {
        found = found->next_in_bucket;
    }
    if (found == NULL && (found = picket_new_record(history.heap, sizeof *found + bytes)) != NULL) {
        *found = (site){.next_in_bucket = *bucket, .hash = hash, .depth = stack->depth};
        memcpy(found->frames, stack->frames, bytes);
        *bucket = found;
    }
    unlock();
    return found;
}

event picket_history_event(thread_context *thread) {
    event now = {.thread_id = (int32_t)syscall(SYS_gettid)};
    /* The unwinder allocates when it first meets tables that were registered at run time. */
    if (!thread->unwinding && history.sites != NULL) {
        call_stack stack;
        thread->unwinding = true;
        picket_stack_take(&stack, false);
        thread->unwinding = false;
        now.where = stack.depth > 0 ? site_for(&stack) : NULL;
    }
    return now;
}

moment picket_history_now(void) {
    return ++history.clock;
}

/* The block's record, or the empty one where it would go. */
static block_record *place_for(const record_table *table, const void *block) {
    size_t index = (size_t)mix_bits((uintptr_t)block);
    for (;; index++) {
        block_record *const record = &table->records[index & (table->capacity - 1)];
        if (record->block == block || record->block == NULL) {
            return record;
        }
    }
}

block_record *picket_history_find(const void *block) {
    block_record *const record = history.table.count > 0 ? place_for(&history.table, block) : NULL;
    return record != NULL && record->block != NULL ? record : NULL;
}

block_record *picket_history_next(block_record *previous) {
    const record_table *const table = &history.table;
    for (size_t i = previous != NULL ? (size_t)(previous - table->records) + 1 : 0;
         i < table->capacity; i++) {
        if (table->records[i].block != NULL) {
            return &table->records[i];
        }
    }
    return NULL;
}

static bool is_worth_keeping(const block_record *record, moment now) {
    return !was_freed(record) || now - record->changed < REMEMBERED_MOMENTS;
}

static void rebuild_table(void) {
    const moment now = history.clock;
    record_table fresh = {.capacity = FIRST_CAPACITY};
    for (block_record *record = NULL; (record = picket_history_next(record)) != NULL;) {
        fresh.count += is_worth_keeping(record, now);
    }
    while (fresh.capacity < 2 * fresh.count) {
        fresh.capacity *= 2;
    }
    const size_t bytes = fresh.capacity * sizeof(block_record);
    if (!picket_map(history.heap, &fresh.memory, round_up(bytes, history.heap->config.page_size), 0,
                    0)) {
        return;
    }
    fresh.records = (void *)fresh.memory.start;
    for (block_record *record = NULL; (record = picket_history_next(record)) != NULL;) {
        if (is_worth_keeping(record, now)) {
            *place_for(&fresh, record->block) = *record;
        }
    }
    if (history.table.records != NULL) {
        picket_unmap(history.heap, &history.table.memory);
    }
    history.table = fresh;
}

static bool is_table_full(void) {
    return history.table.count >= history.table.capacity / 4 * 3;
}

static block_record *new_record(const void *block) {
    /* After a refusal, wait, or each allocation would pay for a walk over the table. */
    static moment next_attempt;
    if (is_table_full() && history.clock >= next_attempt) {
        rebuild_table();
        next_attempt = history.clock + history.table.capacity / 4;
    }
    if (is_table_full()) {
        return NULL;
    }
    history.table.count++;
    return place_for(&history.table, block);
}

void picket_history_allocated(const void *block, size_t size, event allocated) {
    lock();
    const moment now = picket_history_now();
    block_record *record = picket_history_find(block);
    if (record != NULL || (record = new_record(block)) != NULL) {
        *record = (block_record){block, size, now, .allocated = allocated};
    }
    unlock();
}

void picket_history_freed(const void *block, moment before, event freed) {
    lock();
    block_record *const record = picket_history_find(block);
    if (record != NULL && record->changed < before && !was_freed(record)) {
        record->changed = before;
        record->freed = freed;
    }
    unlock();
}

static bool copy_and_unlock(const block_record *record, block_record *copy) {
    if (record != NULL) {
        *copy = *record;
    }
    unlock();
    return record != NULL;
}

bool picket_history_of(const void *block, block_record *found) {
    if (history.heap == NULL) {
        return false;
    }
    lock();
    return copy_and_unlock(picket_history_find(block), found);
}

static bool is_around(const block_record *record, uintptr_t address, size_t page_size) {
    uintptr_t start = (uintptr_t)record->block;
    uintptr_t end = start + larger(record->size, 1);
    if (page_size != 0) {
        start = start / page_size * page_size - page_size;
        end = round_up(end, page_size) + page_size;
    }
    return address >= start && address < end;
}

bool picket_history_around(const void *address, size_t page_size, block_record *found) {
    if (history.heap == NULL) {
        return false;
    }
    lock();
    const block_record *latest = NULL;
    for (block_record *record = NULL; (record = picket_history_next(record)) != NULL;) {
        if (is_around(record, (uintptr_t)address, page_size) &&
            (latest == NULL || record->changed > latest->changed)) {
            latest = record;
        }
    }
    return copy_and_unlock(latest, found);
}
