/* Records the first broken rule. */
#include "script/run.h"

const char *script_rule_name(script_rule rule) {
    static const char *const names[SCRIPT_RULE_COUNT] = {
        [SCRIPT_RULE_NONE] = "none",
        [SCRIPT_RULE_ALIGNMENT] = "alignment",
        [SCRIPT_RULE_BOUNDS] = "bounds",
        [SCRIPT_RULE_IMPOSSIBLE] = "impossible-request",
        [SCRIPT_RULE_OVERLAP] = "overlap",
        [SCRIPT_RULE_CONTENTS] = "contents",
        [SCRIPT_RULE_ZEROED] = "zeroed",
        [SCRIPT_RULE_WIPED] = "wiped",
        [SCRIPT_RULE_SIZE] = "size",
        [SCRIPT_RULE_REFUSAL] = "refusal",
        [SCRIPT_RULE_IN_PLACE] = "in-place",
        [SCRIPT_RULE_REUSE] = "early-reuse",
        [SCRIPT_RULE_STATISTICS] = "statistics",
        [SCRIPT_RULE_ITERATION] = "iteration",
        [SCRIPT_RULE_CONTRACT] = "contract",
        [SCRIPT_RULE_LEAK] = "leak",
        [SCRIPT_RULE_WALKER] = "walker",
        [SCRIPT_RULE_FALSE_ALARM] = "false-alarm",
        [SCRIPT_RULE_MISSED] = "missed-misuse",
        [SCRIPT_RULE_DIAGNOSIS] = "wrong-diagnosis",
        [SCRIPT_RULE_DAMAGE_REUSED] = "damage-reused",
        [SCRIPT_RULE_POISON] = "poison",
        [SCRIPT_RULE_NO_MEMORY] = "no-memory",
    };
    return names[rule];
}

void run_fail(script_run *run, script_rule rule, uintptr_t address, ptrdiff_t offset,
              const char *expected, const char *seen, ...) {
    script_verdict *const verdict = &run->verdict;
    if (verdict->rule != SCRIPT_RULE_NONE) {
        return;
    }
    run->over = true;
    verdict->rule = rule;
    verdict->step = run->totals.steps;
    verdict->address = (const void *)address;
    verdict->block = script_run_id_at(run, verdict->address);
    verdict->offset = offset;
    script_print(verdict->expected, sizeof verdict->expected, "%s", expected);
    va_list arguments;
    va_start(arguments, seen);
    script_vprint(verdict->seen, sizeof verdict->seen, seen, arguments);
    va_end(arguments);
}

void run_fail_on_report(script_run *run, script_rule rule, const char *expected,
                        const picket_fault *fault) {
    if (run->verdict.rule != SCRIPT_RULE_NONE) {
        return;
    }
    char text[PICKET_FAULT_TEXT_MAX] = "the allocator reported a fault";
    if (fault->block != NULL) {
        picket_fault_format(fault, text, sizeof text);
    }
    run_fail(run, rule, (uintptr_t)fault->block, fault->offset, expected, "%s", text);
    run->verdict.fault = *fault;
}

void run_out_of_memory(script_run *run) {
    run_fail(run, SCRIPT_RULE_NO_MEMORY, 0, 0, "enough memory to run the script", "it ran out");
}

bool run_expect_equal(script_run *run, script_rule rule, const char *what, size_t expected,
                      size_t seen) {
    if (expected != seen) {
        char text[sizeof run->verdict.expected];
        script_print(text, sizeof text, "%s: %zu", what, expected);
        run_fail(run, rule, 0, 0, text, "%zu", seen);
    }
    return expected == seen;
}

void run_statistic_is(script_run *run, const char *name, size_t expected, size_t seen) {
    run_expect_equal(run, SCRIPT_RULE_STATISTICS, name, expected, seen);
}

void run_statistic_within(script_run *run, const char *name, size_t most, size_t seen) {
    if (seen > most) {
        char text[sizeof run->verdict.expected];
        script_print(text, sizeof text, "%s: at most %zu", name, most);
        run_fail(run, SCRIPT_RULE_STATISTICS, 0, 0, text, "%zu", seen);
    }
}
