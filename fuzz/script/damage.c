/* Writes that a correct program would not make, and the model's record of them. */
#include "script/mix.h"
#include "script/run.h"

typedef enum place {
    PLACE_PROMISED, /* the subject claims to notice a change here */
    PLACE_PAYLOAD,  /* of a live block, which is no misuse */
    PLACE_OTHER,
} place;

const run_damage *run_damage_in(const script_run *run, uintptr_t from, uintptr_t to) {
    for (size_t i = 0; i < run->damage_count; i++) {
        if (run->damage[i].address >= from && run->damage[i].address < to) {
            return &run->damage[i];
        }
    }
    return NULL;
}

static bool claims(const script_run *run, picket_claim claim) {
    return (run->claims & (unsigned)claim) != 0;
}

size_t run_promised_after(const script_run *run, const model_block *block) {
    return run->engine != NULL ? run->engine->promised_after(block->size) : 1;
}

static bool is_in_canary(const script_run *run, const model_block *block, uintptr_t address) {
    return block != NULL && block->live &&
           address - (block->address + block->size) < run_promised_after(run, block);
}

/* Another record may start within the canary. */
const model_block *run_canary_owner(script_run *run, uintptr_t address) {
    const model_block *const left = model_at_or_before(&run->blocks, address);
    if (left == NULL || is_in_canary(run, left, address)) {
        return left;
    }
    return is_in_canary(run, left->prev, address) ? left->prev : NULL;
}

static place place_of(script_run *run, uintptr_t address) {
    model_block *const left = model_at_or_before(&run->blocks, address);
    const model_block *const right = left != NULL ? left->next : run->blocks.first;
    const size_t header = run->engine != NULL ? run->engine->checked_before : 1;
    const bool inside = left != NULL && address < left->address + left->size;
    const bool in_header = right != NULL && right->address - address <= header;

    const bool just_past = run_canary_owner(run, address) != NULL;
    const bool is_payload = inside && left->live;
    if (is_payload) {
        left->overwritten = true;
    }
    if ((just_past && claims(run, PICKET_CATCHES_OVERFLOW)) ||
        (in_header && right->live && claims(run, PICKET_CATCHES_UNDERFLOW))) {
        return PLACE_PROMISED;
    }
    if (is_payload) {
        return PLACE_PAYLOAD;
    }
    const bool in_freed = (inside && !left->stale) || (in_header && !right->live && header > 1);
    return in_freed && claims(run, PICKET_CATCHES_WRITE_AFTER_FREE) ? PLACE_PROMISED : PLACE_OTHER;
}

/* Keeps the record of a promised byte. Returns false if the model cannot follow. */
static bool track(script_run *run, uintptr_t address, uint8_t before, uint8_t after) {
    const run_damage *const known = run_damage_in(run, address, address + 1);
    if (known == NULL) {
        if (run->damage_count == RUN_MAX_DAMAGE) {
            return false;
        }
        /* The model does not know which freed blocks a wounded heap has stopped checking. */
        const model_block *const block = model_at_or_before(&run->blocks, address);
        const bool is_freed = block != NULL && !block->live && address < model_end(block);
        run->damage[run->damage_count++] = (run_damage){
            .address = address,
            .original = before,
            .written = after,
            .settled = run->wounded,
            .on_discarded_page = block != NULL && !block->live && block->discarded,
            .awaits_recheck = run->engine != NULL && is_freed && !block->discarded &&
                              (run->target->is_malloc ? block->freed_at == run->requests
                                                      : block == run->just_freed) &&
                              !run_guards_live_block(run, address),
        };
        return true;
    }
    run_damage *const damage = &run->damage[known - run->damage];
    if (run->wounded) {
        return false; /* the heap has been rebuilt around this byte, so it cannot be put back */
    }
    damage->written = after;
    if (after == damage->original) {
        *damage = run->damage[--run->damage_count];
    }
    return true;
}

void run_note_unmapped(script_run *run, uintptr_t address, size_t size) {
    for (size_t i = run->damage_count; i-- > 0;) {
        if (run->damage[i].on_discarded_page && run->damage[i].address - address < size) {
            run->damage[i] = run->damage[--run->damage_count];
        }
    }
}

static void store_undoably(script_run *run, uint8_t *byte, uint8_t value) {
    run->undo[run->undo_count++] =
        (run_undo){(uint32_t)(byte - run->region.base), script_region_peek(byte)};
    script_region_poke(byte, value);
}

void run_undo_damage(script_run *run) {
    run->writes += run->undo_count > 0;
    while (run->undo_count > 0) {
        const run_undo *const undo = &run->undo[--run->undo_count];
        script_region_poke(&run->region.base[undo->offset], undo->original);
    }
}

/* The noise comes through a mixer, or a fuzzer that traces comparisons would forge tags with it. */
static void scribble(script_run *run, uintptr_t address, const script_op *op) {
    if (op->size == 0 || op->size > RUN_MAX_UNDO - run->undo_count) {
        run_skip(run, "the length is 0, or too much damage is outstanding");
        return;
    }
    for (size_t i = 0; i < op->size && region_holds(&run->region, address + i, 1); i++) {
        store_undoably(run, (uint8_t *)(address + i), script_noise(op->extra, i));
    }
}

void run_store(script_run *run, uint8_t *byte, uint8_t value) {
    const uintptr_t address = (uintptr_t)byte;
    const bool is_heap = run->engine != NULL && !run->target->is_malloc;
    if (is_heap && (run->target->mode == SCRIPT_MODE_DAMAGE || address < run->first_header ||
                    run->undo_count > 0)) {
        if (run->undo_count == RUN_MAX_UNDO) {
            run_skip(run, "too much damage is outstanding");
        } else {
            store_undoably(run, byte, value);
        }
        return;
    }
    const place where = place_of(run, address);
    if (where == PLACE_OTHER ||
        (where == PLACE_PROMISED && !track(run, address, script_region_peek(byte), value))) {
        if (!is_heap) {
            run_skip(run, "the allocator does not claim to catch this write");
            return;
        }
        run->unjudged = true;
    }
    script_region_poke(byte, value);
}

static uintptr_t address_of(script_run *run, const script_op *op) {
    if (op->kind != SCRIPT_OVERFLOW && op->kind != SCRIPT_UNDERFLOW) {
        return op->id <= SCRIPT_ID_REGION ? run_resolve(run, op) : 0;
    }
    const model_variable variable = model_get(&run->blocks, op->id);
    if (variable.address == 0) {
        return 0;
    }
    return op->kind == SCRIPT_OVERFLOW ? variable.address + variable.size : variable.address - 1;
}

void run_write(script_run *run, const script_op *op) {
    const uintptr_t address = address_of(run, op);
    const bool unknown_memory = run->subject->own_memory && run->engine == NULL;
    if (address < RUN_OUTSIDE_BYTES || !run_can_touch(run, address, 1) ||
        (unknown_memory && place_of(run, address) == PLACE_OTHER)) {
        run_skip(run, "the byte is outside the allocator's memory");
        return;
    }
    uint8_t *const byte = (uint8_t *)address;
    run->outcome.pointer = byte;
    run->writes++;
    if (op->kind == SCRIPT_SCRIBBLE) {
        scribble(run, address, op);
        return;
    }
    const uint8_t value =
        (uint8_t)(op->kind == SCRIPT_WRITE ? op->extra : script_region_peek(byte) ^ op->extra);
    if (value == script_region_peek(byte)) {
        run_skip(run, "the byte has that value already");
        return;
    }
    run_store(run, byte, value);
}

bool run_guards_live_block(script_run *run, uintptr_t address) {
    const model_block *const left = model_at_or_before(&run->blocks, address);
    const model_block *const right = left != NULL ? left->next : run->blocks.first;
    return run_canary_owner(run, address) != NULL ||
           (right != NULL && right->live &&
            right->address - address <= run->engine->checked_before);
}

/* In freed memory, a link may be updated in a way that carries its damage along. The model follows,
 * and the walker must still find it. */
void run_check_damage_stands(script_run *run) {
    if (run->engine == NULL || run->unjudged || run->undo_count > 0) {
        return;
    }
    for (size_t i = 0; i < run->damage_count; i++) {
        run_damage *const damage = &run->damage[i];
        uint8_t byte = 0;
        if (damage->settled) {
            continue;
        }
        if (!script_run_peek(run, (const void *)damage->address, &byte) ||
            (byte != damage->written && run_guards_live_block(run, damage->address))) {
            run_fail(run, SCRIPT_RULE_MISSED, damage->address, 0,
                     "a damaged byte is reported before it is replaced", "it went unreported");
        }
        damage->original ^= byte ^ damage->written;
        damage->written = byte;
    }
}
