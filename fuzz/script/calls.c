/* The calls that every allocator has, and what the model requires of their results. */
#include "script/pattern.h"
#include "script/run.h"

enum {
    EDGE_BYTES = 256,
    /* Room for the canary, and a new header, after the end of a block that shrank. */
    SHRINK_MARGIN = 32,
    /* An allocator with memory of its own might grant a larger request, and the model fill it. */
    OWN_MEMORY_MAX_REQUEST = 1 << 24,
};

static uint8_t *bytes_of(const model_block *block) {
    return (uint8_t *)block->address;
}

static bool contents_hold(script_run *run, const model_block *block, size_t from, size_t to) {
    if (block->overwritten || run->unjudged) {
        return true;
    }
    const size_t index = pattern_first_change(bytes_of(block), block->serial, from, to);
    if (index < to) {
        run_fail(run, SCRIPT_RULE_CONTENTS, block->address, (ptrdiff_t)index,
                 "a live block keeps its contents", "byte %zu of %zu is 0x%llx, not 0x%llx", index,
                 block->size, (script_llu)bytes_of(block)[index],
                 (script_llu)pattern_byte(block->serial, index));
    }
    return index == to;
}

static void check_wiped(script_run *run, const model_block *old, size_t from) {
    if ((run->claims & PICKET_WIPES) == 0 || from >= old->size ||
        !run_can_touch(run, old->address + from, old->size - from)) {
        return;
    }
    const size_t index = pattern_first_remnant(bytes_of(old), old->serial, from, old->size);
    if (index < old->size) {
        run_fail(run, SCRIPT_RULE_WIPED, old->address, (ptrdiff_t)index, "freed memory is wiped",
                 "the old contents stand at byte %zu of %zu", index, old->size);
    }
}

static bool lies_well(script_run *run, const script_request *request) {
    const uintptr_t address = request->result;
    if (request->invalid || request->size > PTRDIFF_MAX) {
        run_fail(run, SCRIPT_RULE_IMPOSSIBLE, 0, 0, "NULL, since no block can meet the request",
                 "a block was returned");
        return false;
    }
    const size_t least = run->subject->alignment > 0 ? run->subject->alignment : sizeof(void *);
    const size_t alignment = request->alignment > least ? request->alignment : least;
    if (!run_expect_equal(run, SCRIPT_RULE_ALIGNMENT, "the address modulo its alignment", 0,
                          address & (alignment - 1))) {
        return false;
    }
    if (!run_can_touch(run, address, request->size)) {
        run_fail(run, SCRIPT_RULE_BOUNDS, address, 0, "a block inside the allocator's memory",
                 "the %zu bytes returned are not all inside it", request->size);
        return false;
    }
    const run_damage *const damage = run_damage_in(run, address, address + request->size);
    if (damage != NULL && !run->unjudged) {
        run_fail(run, SCRIPT_RULE_DAMAGE_REUSED, address, (ptrdiff_t)(damage->address - address),
                 "damaged memory is never handed out", "byte %zu of the new block was damaged",
                 (size_t)(damage->address - address));
    }
    return !run->over;
}

/* Forgets the freed blocks that a new one covers, with its header or theirs. */
static bool make_room(script_run *run, uintptr_t address, size_t size) {
    const size_t header = run->engine != NULL ? run->engine->checked_before : 0;
    const uintptr_t end = address + (size > 0 ? size : 1);
    model_block *block = model_reaching(&run->blocks, address - header);
    while (block != NULL && block->address - header < end) {
        model_block *const next = block->next;
        if (!block->live) {
            model_forget(&run->blocks, block);
        } else if (block->address < end && address < model_end(block)) {
            run_fail(run, SCRIPT_RULE_OVERLAP, block->address,
                     (ptrdiff_t)(address - block->address), "live blocks do not overlap",
                     "a new block of %zu bytes starts at offset %td of a live one of %zu", size,
                     (ptrdiff_t)(address - block->address), block->size);
            return false;
        }
        block = next;
    }
    return true;
}

static model_block *record(script_run *run, script_id id, const script_request *request,
                           uint32_t serial) {
    if (!lies_well(run, request) || !make_room(run, request->result, request->size)) {
        return NULL;
    }
    const size_t extent = request->result + request->size - (uintptr_t)run->region.base;
    if (!run->subject->own_memory && extent > run->totals.peak_acquired_bytes) {
        run->totals.peak_acquired_bytes = extent;
    }
    if (run->engine != NULL && run->engine->slot_bound != NULL) {
        model_mark_stale(&run->blocks, request->result,
                         run->engine->slot_bound(request->size, request->alignment));
    }
    model_block *const block = model_add(&run->blocks, request->result, request->size);
    if (block != NULL) {
        block->id = id;
        block->serial = serial;
    }
    if (block == NULL || (id <= SCRIPT_ID_MAX && !model_set(&run->blocks, id, block))) {
        run_out_of_memory(run);
        return NULL;
    }
    return block;
}

/* Returns whether the call went through, with a block or without. */
static bool take_result(script_run *run, script_request *request, void *result) {
    run->outcome.pointer = result;
    request->result = (uintptr_t)result;
    run->requests++;
    if (!run_end_call(run)) {
        if (result != NULL && run->engine != NULL) {
            run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0, "NULL after a fault", "a block was returned");
        }
        return false;
    }
    if (run->engine != NULL && run_is_judged(run) && run->reports == 0) {
        run->engine->judge_request(run, request);
    }
    run->just_freed = NULL;
    const bool frees = request->resized != NULL && request->size == 0;
    run->outcome.refused = result == NULL && run->reports == 0 && !frees;
    run->totals.refusals += run->outcome.refused;
    return !run->over;
}

static bool is_too_costly(script_run *run, size_t size) {
    const bool costly = run->subject->own_memory && run->engine == NULL &&
                        size > OWN_MEMORY_MAX_REQUEST && size <= PTRDIFF_MAX;
    if (costly) {
        run_skip(run, "the request is too large to try");
    }
    return costly;
}

static script_request request_for(const script_op *op) {
    script_request request = {.size = run_size(op->size)};
    if (op->kind == SCRIPT_CALLOC &&
        __builtin_mul_overflow(run_size(op->extra), request.size, &request.size)) {
        request.size = SIZE_MAX;
    }
    if (op->kind == SCRIPT_ALIGNED) {
        request.alignment = run_size(op->extra);
        request.invalid = __builtin_popcountll(request.alignment) != 1;
    }
    return request;
}

static void *call_allocator(script_run *run, const script_op *op) {
    const picket_subject *const subject = run->subject;
    const size_t size = run_size(op->size);
    switch (op->kind) {
    case SCRIPT_CALLOC:
        return subject->calloc(run->self, run_size(op->extra), size);
    case SCRIPT_ALIGNED:
        return subject->alloc_aligned(run->self, run_size(op->extra), size);
    case SCRIPT_REALLOC:
        return subject->realloc(run->self, NULL, size);
    default:
        return subject->alloc(run->self, size);
    }
}

/* Gives the bytes that are new to a block their pattern. */
static void fill(script_run *run, const model_block *block, size_t from) {
    const bool zeroed =
        run->op.kind == SCRIPT_CALLOC || (run->engine != NULL && run->engine->gives_zeros);
    const size_t index =
        zeroed && !run->unjudged
            ? from + pattern_first_nonzero(bytes_of(block) + from, block->size - from)
            : block->size;
    if (index < block->size) {
        run_fail(run, SCRIPT_RULE_ZEROED, block->address, (ptrdiff_t)index,
                 "the new bytes read as zero", "byte %zu of %zu is 0x%llx", index, block->size,
                 (script_llu)bytes_of(block)[index]);
    } else {
        pattern_fill(bytes_of(block), block->serial, from, block->size);
    }
    if (run->engine != NULL && run_is_intact(run)) {
        run_judge_canary(run, block);
    }
}

void run_allocate(script_run *run, const script_op *op) {
    script_request request = request_for(op);
    if (request.invalid && (run->engine == NULL || run->target->is_malloc)) {
        run_skip(run, "the alignment is not a power of two");
        return;
    }
    if (is_too_costly(run, request.size) || is_too_costly(run, request.alignment)) {
        return;
    }
    run_begin_call(run, (run_expectation){0});
    if (!take_result(run, &request, call_allocator(run, op)) || request.result == 0) {
        if (op->id <= SCRIPT_ID_MAX && !model_set(&run->blocks, op->id, NULL)) {
            run_out_of_memory(run);
        }
        return;
    }
    model_block *const block = record(run, op->id, &request, ++run->last_serial);
    if (block == NULL) {
        return;
    }
    fill(run, block, 0);
}

static void end_life(script_run *run, model_block *block) {
    model_mark_freed(&run->blocks, block);
    block->freed_at = run->requests;
}

void run_note_freed(script_run *run, model_block *block) {
    end_life(run, block);
    run->last_freed = block->address;
    run->last_freed_size = block->size;
    run->just_freed = block;
    check_wiped(run, block, 0);
}

/* A block that stays put has only its edges compared, so that growth by small steps stays linear.
 */
static void check_resized(script_run *run, const model_block *old, model_block *block) {
    const size_t kept = old->size < block->size ? old->size : block->size;
    block->overwritten = old->overwritten;
    if (block->address == old->address && kept > 2 * EDGE_BYTES) {
        contents_hold(run, block, 0, EDGE_BYTES);
        contents_hold(run, block, kept - EDGE_BYTES, kept);
    } else {
        contents_hold(run, block, 0, kept);
    }
    if (block->address == old->address) {
        check_wiped(run, old, block->size + SHRINK_MARGIN);
    } else if (block->address >= old->address + old->size || model_end(block) <= old->address) {
        run->just_freed = model_at(&run->blocks, old->address);
        run->last_freed = old->address;
        run->last_freed_size = old->size;
        check_wiped(run, old, 0);
    }
    if (!run->over) {
        fill(run, block, kept);
    }
}

static void resize(script_run *run, const script_op *op, run_expectation expected,
                   model_block *block) {
    script_request request = {.size = run_size(op->size), .resized = block};
    if (is_too_costly(run, request.size)) {
        return;
    }
    run_begin_call(run, expected);
    void *const result = run->subject->realloc(run->self, (void *)expected.pointer, request.size);
    if (!take_result(run, &request, result) || block == NULL) {
        return;
    }
    if (result != NULL) {
        const model_block old = *block;
        end_life(run, block);
        model_block *const resized = record(run, op->id, &request, old.serial);
        if (resized != NULL) {
            check_resized(run, &old, resized);
        }
    } else if (request.size == 0) {
        run_note_freed(run, block);
        if (op->id <= SCRIPT_ID_MAX && !model_set(&run->blocks, op->id, NULL)) {
            run_out_of_memory(run);
        }
    }
}

static void release(script_run *run, run_expectation expected, model_block *block,
                    const size_t *size) {
    if (block != NULL && !contents_hold(run, block, 0, block->size)) {
        return;
    }
    run_begin_call(run, expected);
    if (size != NULL) {
        run->subject->free_sized(run->self, (void *)expected.pointer, *size);
    } else {
        run->subject->free(run->self, (void *)expected.pointer);
    }
    if (run_end_call(run) && block != NULL) {
        run_note_freed(run, block);
    }
}

void run_free_block(script_run *run, model_block *block) {
    release(run, (run_expectation){.pointer = block->address, .block = block}, block, NULL);
}

static void release_sized(script_run *run, const script_op *op, run_expectation expected,
                          model_block *block) {
    const size_t own_size = block != NULL ? block->size : 0;
    const size_t size = op->size == SCRIPT_OWN_SIZE ? own_size : run_size(op->size);
    const size_t alignment = run->target->is_malloc && op->extra != 0 ? run_size(op->extra) : 1;
    if (block != NULL && (size != own_size || __builtin_popcountll(alignment) != 1 ||
                          block->address % alignment != 0)) {
        if (run->target->mode != SCRIPT_MODE_MISUSE ||
            (run->claims & PICKET_CATCHES_WRONG_SIZE) == 0) {
            run_skip(run, "a sized free with the wrong size is not tried here");
            return;
        }
        expected.kinds = 1u << PICKET_WRONG_SIZE;
    }
    release(run, expected, block, &size);
}

static void ask_size(script_run *run, run_expectation expected, const model_block *block) {
    if (block == NULL && run->engine == NULL) {
        run_skip(run, "only a live block has a size");
        return;
    }
    run_begin_call(run, expected);
    const size_t size = run->subject->block_size(run->self, (void *)expected.pointer);
    const size_t requested = run_end_call(run) && block != NULL ? block->size : 0;
    if (!run->unjudged && (run->engine != NULL || size < requested)) {
        run_expect_equal(run, SCRIPT_RULE_SIZE, "the block's size", requested, size);
    }
}

uintptr_t run_resolve(script_run *run, const script_op *op) {
    /* Offsets from outside the heap stay small, so that no run lands on a block by chance. */
    const uintptr_t near = (uintptr_t)op->offset % (RUN_OUTSIDE_BYTES / 4);
    const uintptr_t stack = (uintptr_t)&run->outside[RUN_OUTSIDE_BYTES / 2];
    uintptr_t base = 0;
    switch (op->id) {
    case SCRIPT_ID_STACK:
        return stack + near;
    case SCRIPT_ID_FOREIGN:
        return (run->engine != NULL ? (uintptr_t)run->engine->foreign_block(run) : stack) + near;
    case SCRIPT_ID_UNMAPPED:
        return RUN_OUTSIDE_BYTES + near;
    case SCRIPT_ID_REGION:
        base = (uintptr_t)run->region.base;
        break;
    default:
        base = model_get(&run->blocks, op->id).address;
    }
    return base != 0 ? base + (uintptr_t)op->offset : near;
}

void run_call_on_pointer(script_run *run, const script_op *op) {
    const model_variable variable = model_get(&run->blocks, op->id);
    model_block *block = model_live_block(&variable);
    run_expectation expected = {.pointer = block != NULL ? block->address : 0};
    if (run->target->mode == SCRIPT_MODE_MISUSE && (block == NULL || op->offset != 0)) {
        expected.pointer = run_resolve(run, op);
        block = model_at(&run->blocks, expected.pointer);
        if (block == NULL || !block->live) {
            block = NULL;
            if (expected.pointer != 0 && !run_expect_misuse(run, expected.pointer, &expected)) {
                run_skip(run, "the allocator does not claim to catch this pointer");
                return;
            }
        }
    } else if (op->offset != 0 || op->id > SCRIPT_ID_NULL) {
        run_skip(run, "a pointer that was never returned is not tried here");
        return;
    }
    expected.block = block;
    run->outcome.pointer = (void *)expected.pointer;

    if (op->kind == SCRIPT_FREE) {
        release(run, expected, block, NULL);
    } else if (op->kind == SCRIPT_FREE_SIZED) {
        release_sized(run, op, expected, block);
    } else if (op->kind == SCRIPT_SIZE) {
        ask_size(run, expected, block);
    } else if (expected.pointer == 0) {
        run_allocate(run, op);
    } else {
        resize(run, op, expected, block);
    }
}
