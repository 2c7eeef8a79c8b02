#include "transcript.h"

#include <stdlib.h>
#include <string.h>

#include "command.h"

/* A bad pointer ends most programs. One that survives them must not make recording quadratic. */
enum { MAX_SEARCHES = 100 };

typedef struct named_block {
    uint64_t address;
    uint64_t size;
    script_id next_spare;
    bool live;
} named_block;

typedef struct open_realloc {
    script_id id; /* 0 if the thread is in none */
    uint64_t size;
} open_realloc;

static void *with_room_for(size_t index, void *array, size_t *capacity, size_t item_size) {
    if (index >= *capacity) {
        const size_t larger = 2 * index + 64;
        array = resize_array(array, larger, item_size);
        memset((char *)array + *capacity * item_size, 0, (larger - *capacity) * item_size);
        *capacity = larger;
    }
    return array;
}

static void emit(transcript *calls, script_op op) {
    export_op(calls->out, calls->form, &op);
    calls->operations++;
}

static script_id id_at(const transcript *calls, uint64_t address) {
    script_id id;
    return id_map_get(&calls->ids, address, &id) ? id : 0;
}

static void set_id_at(transcript *calls, uint64_t address, script_id id) {
    if (!id_map_put(&calls->ids, address, id, &script_hosted_memory)) {
        fail("out of memory");
    }
}

static script_id unused_id(transcript *calls) {
    const script_id spare = calls->spare_id;
    if (spare) {
        calls->spare_id = calls->blocks[spare].next_spare;
        return spare;
    }
    if (calls->highest_id == SCRIPT_ID_MAX) {
        fail("the program has more blocks than a script can name");
    }
    calls->blocks = with_room_for(++calls->highest_id, calls->blocks, &calls->block_capacity,
                                  sizeof(named_block));
    return calls->highest_id;
}

static void add_allocation(transcript *calls, const recorded_call *call, script_kind kind) {
    script_id id = id_at(calls, call->address);
    if (id && calls->blocks[id].live) {
        return; /* a retried `new`, which malloc has already noted */
    }
    if (!id) {
        id = unused_id(calls);
        set_id_at(calls, call->address, id);
    }
    uint64_t extra = call->argument;
    if (kind == SCRIPT_ALIGNED) { /* memalign rounds up */
        for (extra = 1; extra != 0 && extra < call->argument; extra *= 2) {
        }
    }
    const uint64_t bytes = call->size * (kind == SCRIPT_CALLOC ? extra : 1);
    calls->blocks[id] = (named_block){.address = call->address, .size = bytes, .live = true};
    emit(calls, (script_op){call->size, extra, kind, id, 0, call->thread});
}

/* An operation on the call's pointer: a block, a place inside one, or else no heap's pointer. */
static script_op on_pointer(transcript *calls, const recorded_call *call, script_kind kind) {
    script_op op = {call->size, 0, kind, id_at(calls, call->address), 0, call->thread};
    if (op.id) {
        return op;
    }
    op.id = SCRIPT_ID_STACK;
    const script_id searched = calls->searches++ < MAX_SEARCHES ? calls->highest_id : 0;
    for (script_id id = 1; id <= searched; id++) {
        const uint64_t offset = call->address - calls->blocks[id].address;
        if (calls->blocks[id].live && offset < calls->blocks[id].size && offset <= INT32_MAX) {
            op.id = id;
            op.offset = (int32_t)offset;
        }
    }
    return op;
}

static bool on_live_block(const transcript *calls, const script_op *op) {
    return op->id <= SCRIPT_ID_MAX && op->offset == 0 && calls->blocks[op->id].live;
}

static void add_free(transcript *calls, const recorded_call *call, script_kind kind) {
    const script_op op = on_pointer(calls, call, kind);
    if (on_live_block(calls, &op)) {
        calls->blocks[op.id].live = false;
    }
    emit(calls, op);
}

static void begin_realloc(transcript *calls, const recorded_call *call) {
    const script_op op = on_pointer(calls, call, SCRIPT_REALLOC);
    if (on_live_block(calls, &op)) {
        /* Another thread may be given this address before the call returns. */
        set_id_at(calls, call->address, 0);
        calls->reallocs[call->thread] = (open_realloc){op.id, call->size};
    } else {
        emit(calls, op);
    }
}

static void end_realloc(transcript *calls, const recorded_call *call) {
    const script_id id = calls->reallocs[call->thread].id;
    calls->reallocs[call->thread].id = 0;
    if (!id) {
        return;
    }
    named_block *block = &calls->blocks[id];
    if (call->address) {
        const script_id displaced = id_at(calls, call->address);
        if (displaced) {
            calls->blocks[displaced] = (named_block){.next_spare = calls->spare_id};
            calls->spare_id = displaced;
        }
        block->address = call->address;
        block->size = call->size;
        emit(calls, (script_op){call->size, 0, SCRIPT_REALLOC, id, 0, call->thread});
    }
    set_id_at(calls, block->address, id);
}

void transcript_add(transcript *calls, const recorded_call *call) {
    if (call->thread >= calls->threads) {
        calls->threads = (size_t)call->thread + 1;
        calls->reallocs = with_room_for(call->thread, calls->reallocs, &calls->thread_capacity,
                                        sizeof(open_realloc));
    }
    switch (call->kind) {
    case CALL_ALLOC:
        add_allocation(calls, call, SCRIPT_ALLOC);
        break;
    case CALL_CALLOC:
        add_allocation(calls, call, SCRIPT_CALLOC);
        break;
    case CALL_ALIGNED:
        add_allocation(calls, call, SCRIPT_ALIGNED);
        break;
    case CALL_FREE:
        add_free(calls, call, SCRIPT_FREE);
        break;
    case CALL_FREE_SIZED:
        add_free(calls, call, SCRIPT_FREE_SIZED);
        break;
    case CALL_REALLOC_BEGIN:
        begin_realloc(calls, call);
        break;
    case CALL_REALLOC_END:
        end_realloc(calls, call);
        break;
    case CALL_THREAD_EXIT:
        emit(calls, (script_op){.kind = SCRIPT_EXIT, .thread = call->thread});
        break;
    }
}

void transcript_end(transcript *calls) {
    for (uint32_t thread = 0; thread < calls->threads; thread++) {
        const open_realloc *open = &calls->reallocs[thread];
        if (open->id) {
            emit(calls, (script_op){open->size, 0, SCRIPT_REALLOC, open->id, 0, thread});
        }
    }
    id_map_release(&calls->ids, &script_hosted_memory);
    free(calls->blocks);
    free(calls->reallocs);
}
