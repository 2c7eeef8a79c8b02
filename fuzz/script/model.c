#include "script/model.h"

#include "script/array.h"

enum { CHUNK_BLOCKS = 128 };

typedef struct model_chunk {
    struct model_chunk *next;
    size_t used;
    model_block blocks[CHUNK_BLOCKS];
} model_chunk;

/* Brings the block at `address`, or else a neighbour of that address, to the top. */
static model_block *splay(model_block *top, uintptr_t address) {
    model_block *sides[2] = {NULL, NULL};
    model_block **tips[2] = {&sides[0], &sides[1]};
    while (address != top->address) {
        const bool up = address > top->address;
        model_block *child = top->children[up];
        if (child != NULL && address != child->address && (address > child->address) == up) {
            top->children[up] = child->children[!up];
            child->children[!up] = top;
            top = child;
            child = top->children[up];
        }
        if (child == NULL) {
            break;
        }
        *tips[!up] = top;
        tips[!up] = &top->children[up];
        top = child;
    }
    for (size_t side = 0; side < 2; side++) {
        *tips[side] = top->children[side];
        top->children[side] = sides[side];
    }
    return top;
}

model_block *model_at_or_before(model *heap, uintptr_t address) {
    if (heap->root == NULL) {
        return NULL;
    }
    heap->root = splay(heap->root, address);
    return heap->root->address <= address ? heap->root : heap->root->prev;
}

model_block *model_at(model *heap, uintptr_t address) {
    model_block *const block = model_at_or_before(heap, address);
    return block != NULL && block->address == address ? block : NULL;
}

model_block *model_reaching(model *heap, uintptr_t address) {
    model_block *const block = model_at_or_before(heap, address);
    if (block == NULL) {
        return heap->first;
    }
    return model_end(block) > address ? block : block->next;
}

static model_block *new_record(model *heap) {
    model_block *const record = heap->unused;
    if (record != NULL) {
        heap->unused = record->next;
        return record;
    }
    if (heap->chunks == NULL || heap->chunks->used == CHUNK_BLOCKS) {
        model_chunk *const chunk = heap->memory->obtain(heap->memory->context, sizeof *chunk);
        if (chunk == NULL) {
            return NULL;
        }
        chunk->next = heap->chunks;
        chunk->used = 0;
        heap->chunks = chunk;
    }
    return &heap->chunks->blocks[heap->chunks->used++];
}

model_block *model_add(model *heap, uintptr_t address, size_t size) {
    model_block *const block = new_record(heap);
    if (block == NULL) {
        return NULL;
    }
    model_block *const prev = model_at_or_before(heap, address);
    model_block **const link = prev != NULL ? &prev->next : &heap->first;
    *block =
        (model_block){.address = address, .size = size, .prev = prev, .next = *link, .live = true};
    *link = block;
    if (block->next != NULL) {
        block->next->prev = block;
    }
    model_block *const top = heap->root;
    if (top != NULL) {
        const bool up = address > top->address;
        block->children[!up] = top;
        block->children[up] = top->children[up];
        top->children[up] = NULL;
    }
    heap->root = block;
    heap->records++;
    heap->live_blocks++;
    heap->live_bytes += size;
    return block;
}

void model_mark_freed(model *heap, model_block *block) {
    block->live = false;
    heap->live_blocks--;
    heap->live_bytes -= block->size;
}

void model_mark_stale(model *heap, uintptr_t address, size_t size) {
    for (model_block *block = model_reaching(heap, address);
         block != NULL && block->address < address + size; block = block->next) {
        block->stale = true;
    }
}

void model_forget(model *heap, model_block *freed) {
    splay(heap->root, freed->address);
    heap->root = freed->children[1];
    if (freed->children[0] != NULL) {
        heap->root = splay(freed->children[0], freed->address);
        heap->root->children[1] = freed->children[1];
    }
    *(freed->prev != NULL ? &freed->prev->next : &heap->first) = freed->next;
    if (freed->next != NULL) {
        freed->next->prev = freed->prev;
    }
    freed->next = heap->unused;
    heap->unused = freed;
    heap->records--;
}

model_variable model_get(const model *heap, script_id id) {
    uint32_t index = 0;
    return id_map_get(&heap->variable_index, id, &index) ? heap->variables[index]
                                                         : (model_variable){0};
}

bool model_set(model *heap, script_id id, model_block *block) {
    uint32_t index = (uint32_t)heap->variable_count;
    if (!id_map_get(&heap->variable_index, id, &index)) {
        if (index == heap->variable_capacity) {
            model_variable *const larger = script_array_grow(
                heap->variables, &heap->variable_capacity, sizeof *larger, heap->memory);
            if (larger == NULL) {
                return false;
            }
            heap->variables = larger;
        }
        if (!id_map_put(&heap->variable_index, id, index, heap->memory)) {
            return false;
        }
        heap->variable_count++;
    }
    heap->variables[index] =
        block == NULL ? (model_variable){0}
                      : (model_variable){block->address, block->size, block, block->serial};
    return true;
}

void model_release(model *heap) {
    while (heap->chunks != NULL) {
        model_chunk *const chunk = heap->chunks;
        heap->chunks = chunk->next;
        heap->memory->release(heap->memory->context, chunk, sizeof *chunk);
    }
    id_map_release(&heap->variable_index, heap->memory);
    script_array_release(heap->variables, heap->variable_capacity, sizeof *heap->variables,
                         heap->memory);
}
