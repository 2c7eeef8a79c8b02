#include "process.h"

enum { LEAST_PAGE = 4096, CANARY_BIT = 0x80 };

bool fit_to_process(script *list) {
    bool changed = false;
    for (script_setting each = 0; each < SCRIPT_SETTING_COUNT; each++) {
        /* The limit only lets the trial serve what the system would. */
        if (each != SCRIPT_SET_MAPPED_LIMIT) {
            changed |= list->header.settings[each] != 0;
            list->header.settings[each] = 0;
        }
    }
    for (script_op *op = list->ops; op < list->ops + list->count; op++) {
        op->kind = op->kind == SCRIPT_RACE ? SCRIPT_FREE : op->kind;
        op->extra = op->kind == SCRIPT_FREE_SIZED ? 0 : op->extra;
    }
    return changed;
}

static step_reliance rely_on_write(process_history *history, const script_op *op,
                                   const script_pointer *named) {
    const int64_t offset = op->kind == SCRIPT_OVERFLOW    ? (int64_t)named->size
                           : op->kind == SCRIPT_UNDERFLOW ? -1
                                                          : op->offset;
    const bool is_inside = offset >= 0 && (uint64_t)offset < named->size;
    if (named->is_live && is_inside) {
        return STEP_EXACT;
    }
    /* A large block starts a page, and whether a guard touches its end varies. */
    const bool may_be_large = named->address % LEAST_PAGE == 0;
    const bool is_after = offset == (int64_t)named->size &&
                          !(may_be_large && named->size % LEAST_PAGE == 0) &&
                          !(op->kind == SCRIPT_WRITE && op->extra >= CANARY_BIT);
    const bool is_watched = named->is_live ? is_after || (offset == -1 && !may_be_large)
                                           : is_inside && named->is_just_freed &&
                                                 !history->queue_emptied && !may_be_large;
    if (!is_watched || history->unsure) {
        return STEP_LEFT_OUT;
    }
    const bool is_first = !history->damaged;
    history->damaged = true;
    history->unsure = !is_first || !named->is_live;
    return is_first ? STEP_EXACT : STEP_UNSURE;
}

step_reliance rely_on_step(process_history *history, script_run *run, const script_op *op) {
    const script_pointer named = script_run_pointer(run, op);
    if (op->kind >= SCRIPT_OVERFLOW) {
        const step_reliance reliance = rely_on_write(history, op, &named);
        return reliance == STEP_EXACT && named.is_live && history->unsure ? STEP_LEFT_OUT
                                                                          : reliance;
    }
    if (op->kind == SCRIPT_FAIL || op->kind > SCRIPT_EXIT) {
        return STEP_LEFT_OUT;
    }
    const bool is_stray = script_kinds[op->kind].takes == SCRIPT_TAKES_POINTER &&
                          (op->offset != 0 || (!named.is_live && named.address != 0));
    const bool is_misuse =
        script_targets[script_run_header(run)->target].mode == SCRIPT_MODE_MISUSE;
    if (is_stray && is_misuse) {
        return named.meets_live_block || history->unsure ? STEP_LEFT_OUT : STEP_STRAY;
    }
    if (op->kind == SCRIPT_TRIM || op->kind == SCRIPT_EXIT) {
        history->queue_emptied = true;
    } else if (named.is_live && op->kind >= SCRIPT_REALLOC && op->kind <= SCRIPT_FREE_SIZED) {
        history->queue_emptied = false;
    }
    return history->unsure ? STEP_UNSURE : STEP_EXACT;
}
