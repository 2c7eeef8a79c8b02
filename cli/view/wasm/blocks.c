/* Lists the heap's blocks for drawing. */
#include "machine.h"
#include "script/array.h"

/* page/layout.js has the same fields. */
typedef struct block_row {
    region_offset payload;
    uint32_t span;
    uint32_t size;
    uint32_t state; /* a picket_block_state */
    uint32_t list;
    region_offset next;
    region_offset prev;
} block_row;

typedef struct block_table {
    block_row *rows;
    size_t count;
    size_t verified; /* the rows after these are remembered from before the damage */
    size_t capacity;
} block_table;

static block_table present;
static block_table remembered;

static bool append(block_table *table, block_row row) {
    if (table->count == table->capacity) {
        block_row *const rows =
            script_array_grow(table->rows, &table->capacity, sizeof row, &view_memory);
        if (rows == NULL) {
            return false;
        }
        table->rows = rows;
    }
    table->rows[table->count++] = row;
    return true;
}

static bool add_block(const picket_heap_block *block, void *table) {
    return append(table, (block_row){view_offset_of(block->address), (uint32_t)block->span,
                                     (uint32_t)block->size, block->state, block->list,
                                     view_offset_of(block->next), view_offset_of(block->prev)});
}

/* Returns whether it reached the region's end. */
static bool list_present(void) {
    const picket_heap *const heap = view_readable_heap();
    present.count = 0;
    const bool whole = heap != NULL && picket_heap_iterate(heap, add_block, &present) == PICKET_OK;
    present.verified = present.count;
    return whole;
}

void view_remember_blocks(void) {
    if (list_present()) {
        const block_table spare = remembered;
        remembered = present;
        present = spare;
    }
}

EXPORTED const block_table *view_blocks(void) {
    if (!list_present()) {
        const block_row last = present.count > 0 ? present.rows[present.count - 1] : (block_row){0};
        for (size_t i = 0; i < remembered.count; i++) {
            if (remembered.rows[i].payload >= last.payload + last.span) {
                append(&present, remembered.rows[i]);
            }
        }
    }
    return &present;
}

/* The script's name for the block with this payload, or -1. */
EXPORTED double view_id_at(region_offset payload) {
    size_t size;
    const uint8_t *const region = script_run_region(view_run, &size);
    const script_id id = script_run_id_at(view_run, region + payload);
    return id <= SCRIPT_ID_MAX ? (double)id : -1;
}
