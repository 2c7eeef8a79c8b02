/* What the script knows of the heap: its blocks in address order, and its pointer variables. */
#ifndef PICKET_SCRIPT_MODEL_H
#define PICKET_SCRIPT_MODEL_H

#include "script/id_map.h"

/* A freed block is remembered until any of its bytes is handed out again. */
typedef struct model_block {
    uintptr_t address;
    size_t size;
    struct model_block *children[2]; /* of a splay tree: lower and higher addresses */
    struct model_block *prev;
    struct model_block *next;
    uint32_t serial;   /* tells it from other blocks, and keys its contents */
    uint32_t freed_at; /* how many requests had been made when it was freed */
    script_id id;
    bool live;
    bool overwritten; /* by the script, so its contents are not the pattern */
    bool discarded;   /* its pages have been emptied, though they stay mapped */
    bool stale;       /* its memory has gone back to the system, or to another use */
} model_block;

typedef struct model_variable {
    uintptr_t address;
    size_t size;
    model_block *block; /* stale unless the serial matches */
    uint32_t serial;
} model_variable;

typedef struct model {
    const script_memory *memory;
    model_block *first;
    size_t records;
    size_t live_blocks;
    size_t live_bytes;

    model_block *root;
    model_block *unused;
    struct model_chunk *chunks;
    id_map variable_index;
    model_variable *variables;
    size_t variable_count;
    size_t variable_capacity;
} model;

/* An empty block still owns its address. */
static inline uintptr_t model_end(const model_block *block) {
    return block->address + (block->size > 0 ? block->size : 1);
}

/* These take amortised logarithmic time. */
model_block *model_at_or_before(model *heap, uintptr_t address);
model_block *model_at(model *heap, uintptr_t address);

/* The first block with a byte at or after `address`. */
model_block *model_reaching(model *heap, uintptr_t address);

/* Adds a live block where no record lies. Returns NULL when memory runs out. */
model_block *model_add(model *heap, uintptr_t address, size_t size);
void model_mark_freed(model *heap, model_block *block);
void model_mark_stale(model *heap, uintptr_t address, size_t size);
void model_forget(model *heap, model_block *freed);

/* An unset variable is all zeros. `block` may be NULL. Setting fails when memory runs out. */
model_variable model_get(const model *heap, script_id id);
bool model_set(model *heap, script_id id, model_block *block);

static inline model_block *model_live_block(const model_variable *variable) {
    model_block *const block = variable->block;
    return block != NULL && block->live && block->serial == variable->serial ? block : NULL;
}

void model_release(model *heap);

#endif
