/* What picket/fault.h promises of a fault's fields and text, whatever the misuse was. */
#include "script/run.h"

#define RULE(name) (UINT32_C(1) << PICKET_RULE_##name)

static picket_call call_in_progress(const script_run *run) {
    switch (run->op.kind) {
    case SCRIPT_REALLOC:
        return run->expected.pointer != 0 ? PICKET_CALL_REALLOC : PICKET_CALL_ALLOC;
    case SCRIPT_FREE:
    case SCRIPT_FREE_SIZED:
        return PICKET_CALL_FREE;
    case SCRIPT_SIZE:
        return PICKET_CALL_SIZE;
    case SCRIPT_ITERATE:
        return PICKET_CALL_ITERATE;
    case SCRIPT_TRIM:
    case SCRIPT_EXIT:
        return PICKET_CALL_TRIM;
    default:
        return PICKET_CALL_ALLOC;
    }
}

static uint32_t rules_that_fit(const script_run *run, const picket_fault *fault) {
    const bool is_malloc = run->target->is_malloc;
    const run_damage *const only = run->damage_count == 1 && !run->wounded ? run->damage : NULL;
    switch (fault->kind) {
    case PICKET_DOUBLE_FREE:
    case PICKET_INVALID_POINTER:
    case PICKET_WRONG_SIZE:
        return RULE(NONE);
    case PICKET_OVERFLOW:
        return RULE(CANARY);
    case PICKET_UNDERFLOW:
        return is_malloc ? RULE(CANARY) : RULE(TAG);
    case PICKET_WRITE_AFTER_FREE:
        if (is_malloc || fault->offset < 0) {
            return is_malloc ? RULE(WIPED) : RULE(TAG);
        }
        return RULE(LINK) | RULE(FOOTER) |
               (only == NULL || only->original == 0 || run->unjudged || run->undo_count > 0
                    ? RULE(WIPED)
                    : 0);
    case PICKET_CORRUPT:
        return is_malloc ? 0 : RULE(PAGE_MAP) - RULE(COUNTERS); /* the region heap's own */
    default:
        return 0;
    }
}

static bool gives_right_size(script_run *run, const picket_fault *fault) {
    if (fault->kind == PICKET_INVALID_POINTER ||
        (run->target->is_malloc && fault->kind != PICKET_WRONG_SIZE &&
         fault->rule != PICKET_RULE_CANARY)) {
        return fault->size == PICKET_SIZE_UNKNOWN;
    }
    const model_block *const block = model_at(&run->blocks, (uintptr_t)fault->block);
    if (fault->kind != PICKET_DOUBLE_FREE || !run_is_intact(run) || block == NULL) {
        return true;
    }
    const bool is_held =
        block == run->just_freed && run_setting(run, SCRIPT_SET_NO_QUARANTINE) == 0;
    return !is_held || fault->size == block->size;
}

static const char *flaw_in_fields(script_run *run, const picket_fault *fault, bool by_walker) {
    if (fault->call != (by_walker ? PICKET_CALL_CHECK : call_in_progress(run))) {
        return "a fault names the call that found it";
    }
    if (fault->rule >= 32 || (rules_that_fit(run, fault) >> fault->rule & 1) == 0) {
        return "a fault's rule fits its kind and place";
    }
    if (!gives_right_size(run, fault)) {
        return "a fault gives the requested size or none";
    }
    const uintptr_t address = (uintptr_t)fault->block + (uintptr_t)fault->offset;
    if (fault->rule == PICKET_RULE_NONE ? fault->offset != 0 : !run_can_touch(run, address, 1)) {
        return "a fault's offset leads into the heap, or is 0 for a bad argument";
    }
    return NULL;
}

/* What follows the first `part` in the text, or NULL. */
static const char *after(const char *text, const char *part) {
    for (; text != NULL && *text != '\0'; text++) {
        size_t same = 0;
        while (part[same] != '\0' && text[same] == part[same]) {
            same++;
        }
        if (part[same] == '\0') {
            return text + same;
        }
    }
    return NULL;
}

static bool tells_every_field(const char *text, size_t length, const picket_fault *fault) {
    char start[128];
    size_t used = script_print(start, sizeof start, "%s found by %s at 0x%llx",
                               picket_status_name(fault->kind), picket_call_name(fault->call),
                               (script_llu)(uintptr_t)fault->block);
    if (fault->size != PICKET_SIZE_UNKNOWN) {
        used += script_print(start + used, sizeof start - used, ", size %zu", fault->size);
    }
    if (fault->rule != PICKET_RULE_NONE) {
        used += script_print(start + used, sizeof start - used, ", offset %td", fault->offset);
    }
    used += script_print(start + used, sizeof start - used, ": ");
    if (length <= used || __builtin_memcmp(text, start, used) != 0 || text[used] == ' ') {
        return false;
    }
    script_print(start, sizeof start, " (broken rule '%s': ", picket_rule_name(fault->rule));
    const char *const meaning = after(text + used, start);
    return fault->rule == PICKET_RULE_NONE
               ? meaning == NULL
               : meaning != NULL && *meaning != ')' && text[length - 1] == ')';
}

static void judge_text(script_run *run, const picket_fault *fault) {
    char whole[PICKET_FAULT_TEXT_MAX];
    char cut[PICKET_FAULT_TEXT_MAX];
    const size_t length = picket_fault_format(fault, whole, sizeof whole);
    const size_t room = run->totals.steps % (length + 1);
    char *const start = cut + sizeof cut - room;
    const size_t cut_length = picket_fault_format(fault, start, room);
    if (length + 1 >= sizeof whole || !tells_every_field(whole, length, fault) ||
        cut_length + (room > 0) != room || __builtin_memcmp(start, whole, cut_length) != 0 ||
        (room > 0 && start[cut_length] != '\0')) {
        run_fail(run, SCRIPT_RULE_CONTRACT, 0, 0,
                 "a fault's text gives its fields, and is cut to fit", "in %zu bytes: %s", room,
                 whole);
    }
}

void run_judge_record(script_run *run, const picket_fault *fault, bool by_walker) {
    const char *const flaw = flaw_in_fields(run, fault, by_walker);
    if (flaw != NULL) {
        run_fail_on_report(run, SCRIPT_RULE_DIAGNOSIS, flaw, fault);
    } else if (!by_walker || run->op.kind >= SCRIPT_OVERFLOW) {
        judge_text(run, fault); /* not for each of the walks that find the same damage again */
    }
}

void run_expect_abort(script_run *run, void (*call)(void *context), void *context,
                      picket_status kind, picket_call found_by, picket_rule rule) {
    char printed[PICKET_FAULT_TEXT_MAX];
    if (run->options.host == NULL ||
        !run->options.host->catch_abort(call, context, printed, sizeof printed)) {
        return;
    }
    char start[96];
    char ending[64];
    script_print(start, sizeof start, "picket: %s found by %s at 0x", picket_status_name(kind),
                 picket_call_name(found_by));
    script_print(ending, sizeof ending, " (broken rule '%s': ", picket_rule_name(rule));
    const char *const rest = after(printed, start);
    if (rest == NULL || (rule != PICKET_RULE_NONE && after(rest, ending) == NULL)) {
        run_fail(run, printed[0] != '\0' ? SCRIPT_RULE_DIAGNOSIS : SCRIPT_RULE_MISSED, 0, 0, start,
                 "%s", printed[0] != '\0' ? printed : "the call did not print and abort");
    }
}
